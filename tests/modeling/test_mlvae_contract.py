"""ml-VAE under the tools that people bring to any transformers model."""

import copy

import pytest
import torch
from captum.attr import IntegratedGradients, LayerIntegratedGradients
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoConfig, AutoModelForCausalLM

from hf_mlvae_artree import MLVAEConfig
from hf_mlvae_artree.modeling.mlvae import adversarial
from tests.modeling.replicas import in_parallel
from tests.pretrained_models import SIZES

SETUPS = ["ml-vae-d", "ar-tree", "aae", "arae", "ml-lm", "decoder", "encoder"]


@pytest.fixture
def make(make_mlvae, tokenizer):
    def make(name, **settings):
        sizes = SIZES | {"vocab_size": len(tokenizer), "pad_token_id": 0}
        if name == "decoder":
            settings["decoder_config"] = AutoConfig.for_model(
                "llama", **sizes, bos_token_id=2, tie_word_embeddings=True
            )
        elif name == "encoder":
            rates = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
            settings["encoder_config"] = AutoConfig.for_model("bert", **sizes, **rates)
        else:
            settings["sentence_encoder" if name == "ar-tree" else "vae_type"] = name
        model = make_mlvae(prefix_rate=0, **settings)
        if name == "decoder":
            torch.nn.init.normal_(model.decoder.steer_input.weight, std=0.1)
        return model

    return make


@pytest.fixture
def ids(tokenizer, texts):
    return tokenizer(texts, padding=True, return_tensors="pt")["input_ids"]


def scored(ids):
    return {"input_ids": ids, "encoder_input_ids": ids, "labels": ids.masked_fill(ids == 0, -100)}


def gradients(model, run):
    torch.manual_seed(1)
    model.zero_grad()
    loss = run().loss.mean()
    loss.backward()
    return loss, {name: values.grad for name, values in model.named_parameters() if values.grad is not None}


@pytest.mark.parametrize("name", SETUPS)
def test_every_lora_adapter_acts_as_its_merged_weight_does(make, ids, name):
    base = make(name, tie_word_embeddings=False).double()
    base.get_output_embeddings().weight = torch.nn.Parameter(base.get_output_embeddings().weight.detach().clone())
    targets = [name for name, layer in base.named_modules() if isinstance(layer, torch.nn.Linear)]
    settings = LoraConfig(target_modules=targets, init_lora_weights=False, r=2)
    model, results = get_peft_model(base, settings, autocast_adapter_dtype=False), []
    for version in (lambda: model, model.merge_and_unload):
        torch.manual_seed(1)
        output = (current := version()).train()(**scored(ids), output_logits=True)
        results.append((output.loss, output.logits, current.eval()(ids, latent=output.latent, use_cache=True).logits))
    torch.testing.assert_close(*results)


def test_an_adapter_trains_writes_and_opens_again(make, ids, tmp_path):
    base = make("ml-vae-d")
    settings = LoraConfig(task_type="CAUSAL_LM", target_modules=["recurrent"], r=2)
    model, before = get_peft_model(copy.deepcopy(base), settings), base(ids).logits
    gradients(model, lambda: model.train()(**scored(ids)))
    torch.optim.SGD(model.parameters(), 10).step()
    model.eval().save_pretrained(tmp_path)
    loaded = PeftModel.from_pretrained(base, tmp_path)
    torch.testing.assert_close(loaded(ids).logits, model(ids).logits)
    assert not torch.allclose(loaded(ids).logits, before, atol=1e-3)
    written = loaded.generate(latent=torch.ones(4), do_sample=False, max_new_tokens=6)
    assert torch.equal(written[:, 1:], model(written, latent=torch.ones(1, 4)).logits[:, :-1].argmax(2))


@pytest.mark.parametrize("name", ["ml-vae-d", "ar-tree", "decoder", "encoder"])
def test_embeddings_give_what_their_ids_give(make, ids, name):
    model = make(name)
    more = {"encoder_input_ids": ids} if name == "encoder" else {}
    for part, options, field in ((model, more, "logits"), (model.model, {}, "pooler_output")):
        expected, embeddings = part(ids, **options)[field], part.get_input_embeddings()(ids)
        torch.testing.assert_close(part(inputs_embeds=embeddings, attention_mask=ids != 0, **options)[field], expected)
        assert not torch.allclose(part(ids, inputs_embeds=embeddings.flip(2), **options)[field], expected, atol=1e-5)


def test_integrated_gradients_add_up_to_the_change_in_the_logit(make, ids):
    model, ids = make("ml-vae-d").double(), ids[[0, 3]]
    table, blank = model.get_input_embeddings(), torch.full_like(ids, 50)

    def last_logits(embeddings, ids):
        return model(ids, inputs_embeds=embeddings).logits[:, -1]

    shares = IntegratedGradients(last_logits).attribute(table(ids), table(blank), 7, ids, n_steps=200)
    change = last_logits(table(ids), ids) - last_logits(table(blank), ids)
    torch.testing.assert_close(shares.sum((1, 2)), change[:, 7], rtol=0.02, atol=1e-4)
    by_layer = LayerIntegratedGradients(lambda ids: model(ids).logits[:, -1], table)
    torch.testing.assert_close(by_layer.attribute(ids, blank, 7, n_steps=200), shares)


@pytest.mark.parametrize("name", ["ml-vae-d", "decoder"])
def test_hidden_states_run_from_the_embeddings_to_the_output_layer(make, ids, name):
    model = make(name)
    output, encoded = model(ids, output_hidden_states=True), model.model(ids, output_hidden_states=True)
    torch.testing.assert_close(output.hidden_states[0], model.get_input_embeddings()(ids))
    torch.testing.assert_close(model.get_output_embeddings()(output.hidden_states[-1]), output.logits)
    torch.testing.assert_close(encoded.hidden_states, (model.model.embed_tokens(ids), encoded.last_hidden_state))
    options = {"return_dict_in_generate": True, "output_hidden_states": True, "output_logits": True}
    written = model.generate(max_new_tokens=2, min_new_tokens=2, **options)
    torch.testing.assert_close(model.get_output_embeddings()(written.hidden_states[1][-1][:, 0]), written.logits[1])


@pytest.mark.parametrize("name", SETUPS)
def test_checkpointing_keeps_less_and_gives_the_same_gradients(make, ids, name):
    plain = make(name, dropout=0.2).train()
    checkpointed, kept, results = copy.deepcopy(plain), [], []
    checkpointed.gradient_checkpointing_enable()
    for model in (plain, checkpointed):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x, s=sizes: s.append(x.numel()) or x, lambda x: x):
            results.append(gradients(model, lambda model=model: model(**scored(ids))))
        kept.append(sum(sizes))
    torch.testing.assert_close(*results)
    assert kept[1] < kept[0]


def test_a_token_labelled_minus_100_is_not_scored(make, ids):
    labels = ids.masked_fill((ids == 0) | (torch.arange(ids.shape[1]) % 3 == 0), -100)
    labels[3] = -100
    output = make("ml-vae-d").train()(ids, labels=labels, output_logits=True)
    each = torch.nn.functional.cross_entropy(output.logits[:, :-1].mT, labels[:, 1:], reduction="none")
    torch.testing.assert_close(output.reconstruction, each.sum(1))
    assert output.loss.isfinite()


@pytest.mark.parametrize("name", ["ml-vae-d", "ar-tree", "ml-lm", "decoder", "encoder"])
def test_a_resized_model_trains_saves_and_opens(make, ids, tmp_path, name):
    model = make(name)
    before = model(ids, encoder_input_ids=ids).logits.detach()
    model.resize_token_embeddings(340)
    torch.testing.assert_close(model(ids, encoder_input_ids=ids).logits[..., :330], before)
    inputs = scored(ids.masked_fill(ids == ids[0, 2], 339)) | ({"encoder_input_ids": ids} if name == "encoder" else {})
    model.train()(**inputs).loss.backward()
    model.eval().save_pretrained(tmp_path)
    loaded = AutoModelForCausalLM.from_pretrained(tmp_path)
    torch.testing.assert_close(dict(loaded(**inputs)), dict(model(**inputs)))
    assert loaded.get_output_embeddings().weight is loaded.get_input_embeddings().weight
    assert model.get_output_embeddings().weight is model.get_input_embeddings().weight


@pytest.mark.parametrize("name", SETUPS)
def test_data_parallel_gives_what_one_device_does(make, ids, monkeypatch, name):
    monkeypatch.setattr(torch, "randn_like", torch.ones_like)
    monkeypatch.setattr(torch, "rand_like", lambda like: torch.full_like(like, 0.3))
    monkeypatch.setattr(adversarial, "_MEAN_WEIGHT", 0.0)  # each device estimates that term from its own rows
    model = make(name).train()
    expected = gradients(model, lambda: model(**scored(ids)))
    torch.testing.assert_close(
        gradients(model, lambda: in_parallel(model, **scored(ids))), expected, atol=1e-4, rtol=1e-4
    )
    for inputs in (scored(ids), {"input_ids": ids, "latent": torch.randn(4, 4)}):
        found, expected = dict(in_parallel(model.eval(), **inputs)), dict(model(**inputs))
        torch.testing.assert_close(found | {"loss": 0}, expected | {"loss": 0})


def test_a_language_model_without_a_latent_may_have_a_pretrained_decoder(make):
    model = make("decoder", vae_type="ml-lm")
    written = model.generate(do_sample=False, max_new_tokens=4)
    assert torch.equal(written[:, 1:], model(written).logits[:, :-1].argmax(2))


def test_a_model_saved_before_logits_were_scaled_keeps_its_outputs(make_mlvae, ids):
    granite = AutoConfig.for_model("granite", **SIZES, vocab_size=330, logits_scaling=4.0)
    model = make_mlvae(decoder_config=granite)
    saved = model.config.to_dict()
    assert MLVAEConfig.from_dict(saved).scale_logits
    del saved["scale_logits"]
    old = type(model)(MLVAEConfig.from_dict(saved)).eval()
    old.load_state_dict(model.state_dict())
    torch.testing.assert_close(old(ids).logits, 4 * model(ids).logits)
