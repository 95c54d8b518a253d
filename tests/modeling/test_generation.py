import logging

import pytest
import torch

from hf_mlvae_artree.configuration.variants import VARIANTS


@pytest.fixture(params=[False, True], ids=["independent", "carry_state"])
def model(request, make_mlvae):
    """It has so few tokens that it writes markers and ends by itself."""
    model = make_mlvae(vocab_size=9, carry_state=request.param)
    with torch.no_grad():
        model.lm_head.bias[:2] = -100
        for parameter in model.decoder.parameters():
            parameter *= 3
    return model


PROMPTS = torch.tensor([[1, 5, 3, 6, 2], [0, 0, 1, 7, 2], [0, 0, 0, 1, 2]])


@pytest.mark.parametrize("settings", [{"do_sample": False}, {"do_sample": True}])
def test_logits_while_generating_equal_the_full_pass(model, settings):
    latent = torch.randn(3, 4)
    output = model.generate(
        PROMPTS,
        latent=latent,
        min_new_tokens=12,
        max_new_tokens=12,
        return_dict_in_generate=True,
        output_logits=True,
        **settings,
    )
    assert torch.equal(output.sequences[:, :5], PROMPTS)
    torch.testing.assert_close(torch.stack(output.logits, 1), model(output.sequences, latent=latent).logits[:, 4:-1])


@pytest.mark.parametrize(
    "settings", [{}, {"repetition_penalty": 3.0}, {"no_repeat_ngram_size": 2, "min_new_tokens": 3}]
)
def test_the_quick_loop_equals_the_stock_one(model, settings):
    arguments = {"latent": 3 * torch.randn(24, 4), "do_sample": False, "max_new_tokens": 20} | settings
    stock = model.generate(**arguments, return_dict_in_generate=True).sequences
    assert torch.equal(model.generate(**arguments), stock)
    assert len(stock.unique(dim=0)) > 1


@pytest.mark.parametrize("settings", [{"top_k": 3}, {"top_k": 0, "top_p": 0.8}])
def test_the_quick_loop_samples_as_the_stock_one_does(model, settings):
    arguments = {"latent": torch.randn(1, 4), "temperature": 3.0, "max_new_tokens": 1} | settings
    scores = model.generate(**arguments, return_dict_in_generate=True, output_scores=True).scores[0][0]
    drawn = model.generate(**arguments, num_return_sequences=10_000)[:, 1]
    torch.testing.assert_close(drawn.bincount(minlength=9) / 10_000, scores.softmax(0), atol=0.02, rtol=0)


def test_beam_scores_equal_the_full_pass(model):
    latent = torch.randn(3, 4)
    output = model.generate(
        PROMPTS, latent=latent, do_sample=False, num_beams=3, num_return_sequences=3, length_penalty=0.0,
        min_new_tokens=8, max_new_tokens=8, return_dict_in_generate=True, output_scores=True,
    )  # fmt: skip
    log_probabilities = model(output.sequences, latent=latent.repeat_interleave(3, 0)).logits[:, 4:-1].log_softmax(2)
    expected = log_probabilities.gather(2, output.sequences[:, 5:, None]).sum((1, 2))
    torch.testing.assert_close(output.sequences_scores, expected)


@pytest.mark.parametrize("beams", [1, 2])
def test_a_left_padded_batch_equals_its_rows(model, beams):
    latent = torch.randn(3, 4)
    settings = {"do_sample": False, "num_beams": beams, "min_new_tokens": 6, "max_new_tokens": 6}
    together = model.generate(input_ids=PROMPTS, attention_mask=(PROMPTS != 0).long(), latent=latent, **settings)
    for prompt, code, row in zip(PROMPTS, latent, together, strict=True):
        assert torch.equal(model.generate(prompt[prompt != 0][None, :-1], latent=code, **settings)[0, -6:], row[-6:])


def test_the_code_comes_from_the_prompt_or_else_the_prior(model):
    seen = []
    with model.register_forward_hook(lambda module, inputs, output: seen.append(output.latent)):
        model.generate(PROMPTS[1:], num_return_sequences=4000, max_new_tokens=1)
    prompted, empty = seen[0].chunk(2)
    torch.testing.assert_close(prompted.mean(0), model.model(PROMPTS[1:2]).pooler_output[0], atol=0.1, rtol=0)
    torch.testing.assert_close(empty.mean(0), model.model.sample_prior(4000).mean(0), atol=0.1, rtol=0)
    assert prompted.std(0).min() > 0.3


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_generates(make_mlvae, variant):
    ids = make_mlvae(vae_type=variant).generate(num_return_sequences=3, min_new_tokens=5, max_new_tokens=5)
    assert ids.shape == (3, 6)


def test_a_chosen_length_does_not_clash_with_the_default(model, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    assert model.generate(min_new_tokens=3, max_new_tokens=3).shape == (1, 4)
    assert "max_length" not in caplog.text


def test_codes_of_the_wrong_shape_are_refused(model):
    with pytest.raises(ValueError, match=r"must be \(2, 4\)"):
        model.generate(latent=torch.zeros(2, 5))
    with pytest.raises(ValueError, match=r"\[2, 3\] rows"):
        model.generate(PROMPTS, latent=torch.zeros(2, 4))
