import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, AutoModelForCausalLM

from benchmarks.plain.mlvae import PaddedMLVAE
from hf_mlvae_artree.configuration.variants import VARIANTS

SETUPS = [{"vae_type": name} for name in VARIANTS] + [{"carry_state": True}, {"num_latent_layers": 3}]
each_setup = pytest.mark.parametrize("setup", SETUPS, ids=str)


def batch_of(tokenizer, texts, side="right"):
    batch = tokenizer(texts, padding=True, padding_side=side, return_tensors="pt")
    return {**batch, "labels": batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)}


@given(st.lists(st.lists(st.integers(3, 8), max_size=14), min_size=1, max_size=4))
def test_loss_and_every_gradient_equal_the_padded_model(make_mlvae, bodies):
    model = make_mlvae(vocab_size=9, prefix_rate=0, free_bits=0.1).double().train()
    rows = [[1, *body, 2] for body in bodies]
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
    results = []
    for loss_of in (
        lambda: model(ids, labels=ids.masked_fill(ids == 0, -100)).loss,
        lambda: PaddedMLVAE(model).loss(rows),
    ):
        torch.manual_seed(1)
        loss = loss_of()
        results.append((loss, *torch.autograd.grad(loss, model.parameters())))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_kl_matches_monte_carlo(make_mlvae, layers):
    chain, normal = make_mlvae(num_latent_layers=layers).model.latent, torch.distributions.Normal
    posterior = chain.posterior(torch.randn(1, 10).expand(100_000, -1))
    q = normal(posterior.mean, (posterior.log_variance / 2).exp())
    z = q.sample()
    log_p = normal(0, 1).log_prob(z[:, -1]).sum(1)
    for layer, network in enumerate(chain.priors):
        mean, raw = network(z[:, layer + 1]).chunk(2, dim=1)
        log_p = log_p + normal(mean, (5 * torch.tanh(raw / 10)).exp()).log_prob(z[:, layer]).sum(1)
    estimate = (q.log_prob(z).sum((1, 2)) - log_p).mean().item()
    assert estimate > 0.3
    assert chain.kl(posterior, z).sum(1).mean().item() == pytest.approx(estimate, abs=0.02)


def test_evaluation_reports_the_true_bound(make_mlvae, tokenizer, texts):
    batch = batch_of(tokenizer, texts)
    output = make_mlvae(kl_weight=0.1, free_bits=50, bow_weight=3)(**batch, kl_scale=0.0)
    each = torch.nn.functional.cross_entropy(output.logits[:, :-1].mT, batch["labels"][:, 1:], reduction="none")
    torch.testing.assert_close(output.reconstruction, each.sum(1))
    torch.testing.assert_close(output.loss, (each.sum(1) + output.kl).mean())


@pytest.mark.parametrize("side", ["left", "right"])
@each_setup
def test_outputs_depend_on_neither_the_batch_nor_the_padding(make_mlvae, tokenizer, texts, setup, side):
    model, batch = make_mlvae(**setup), batch_of(tokenizer, texts, side)  # as many rows as latent units
    together = model(**batch)
    for row, text in enumerate(texts):
        alone = model(**batch_of(tokenizer, [text]))
        torch.testing.assert_close(alone.logits[0], together.logits[row, batch["attention_mask"][row].bool()])
        torch.testing.assert_close(alone.reconstruction[0], together.reconstruction[row])


@each_setup
def test_stepwise_logits_equal_the_full_pass(make_mlvae, tokenizer, texts, setup):
    model, latent = make_mlvae(**setup), torch.randn(len(texts), 4)
    ids = batch_of(tokenizer, texts, "left")["input_ids"]
    first = model(ids[:, :5], latent=latent, use_cache=True)
    stepwise = torch.cat([first.logits, model(ids[:, 5:], state=first.state).logits], dim=1)
    torch.testing.assert_close(stepwise, model(ids, latent=latent).logits)


@pytest.mark.parametrize("carry_state", [False, True])
def test_only_carry_state_lets_one_sentence_affect_the_next(make_mlvae, carry_state):
    ids = torch.tensor([[1, 10, 11, 3, 20, 21], [1, 12, 13, 3, 20, 21]])
    logits = make_mlvae(carry_state=carry_state)(ids, latent=torch.ones(2, 4)).logits
    assert torch.allclose(logits[0, 3:], logits[1, 3:], atol=1e-6) != carry_state


@each_setup
def test_every_parameter_gets_a_gradient(make_mlvae, tokenizer, texts, setup):
    model = make_mlvae(**setup, free_bits=0, dropout=0.1).train()
    with torch.autocast("cpu", torch.bfloat16):
        model(**batch_of(tokenizer, texts)).loss.backward()
    assert [name for name, value in model.named_parameters() if value.grad is None or value.grad.isnan().any()] == []


@each_setup
def test_saved_models_open_with_the_same_outputs(make_mlvae, tokenizer, texts, tmp_path, setup):
    model, inputs = make_mlvae(**setup), tokenizer(texts, padding=True, return_tensors="pt")
    model.save_pretrained(tmp_path)
    loaded = AutoModelForCausalLM.from_pretrained(tmp_path)
    torch.testing.assert_close(loaded(**inputs).logits, model(**inputs).logits)
    assert loaded.lm_head.weight is loaded.get_input_embeddings().weight
    encoder = AutoModel.from_pretrained(tmp_path)
    if model.model.has_latent:
        torch.testing.assert_close(encoder(**inputs).last_hidden_state[:, 0], model(**inputs).latent)
    else:
        with pytest.raises(ValueError, match="no encoder"):
            encoder(**inputs)


def test_a_conditional_model_encodes_the_condition_and_asks_for_it(make_mlvae, tokenizer, texts):
    model, batch = make_mlvae(conditional=True), batch_of(tokenizer, texts)
    titles = batch["input_ids"].flip(0)
    output = model(**batch, encoder_input_ids=titles)
    torch.testing.assert_close(output.posterior_mean[:, 0], model.model(titles).pooler_output)
    for call in (lambda: model(**batch), model.generate):
        with pytest.raises(ValueError, match="encoder_input_ids"):
            call()
