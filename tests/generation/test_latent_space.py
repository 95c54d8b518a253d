import json
import math

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, pipeline

from hf_mlvae_artree import LatentSpace, MLVAEForCausalLM, starter
from hf_mlvae_artree.generation import decoder, drawing
from hf_mlvae_artree.generation.gumbel import gumbel_noise


@pytest.fixture(scope="module")
def space():
    return LatentSpace.from_pretrained(starter("abstracts"))


def test_starters_load_as_float32():
    assert AutoModelForCausalLM.from_pretrained(starter("abstracts")).dtype == torch.float32
    assert AutoModelForSequenceClassification.from_pretrained(starter("sentiment")).dtype == torch.float32


def test_codes_are_plain_tensors_that_match_the_pipeline(space, texts):
    codes = space.encode(texts)
    assert (codes.shape, codes.dtype, codes.requires_grad) == ((4, 32), torch.float32, False)
    features = pipeline("feature-extraction", model=starter("abstracts"))(texts)
    torch.testing.assert_close(codes, torch.tensor([rows[0][0] for rows in features]), atol=1e-4, rtol=0)
    assert space.encode([]).shape == (0, 32)
    assert space.decode(space.encode([])) == []


def test_samples_are_several_whole_sentences(space):
    samples = space.sample(4, seed=0)
    assert len(set(samples)) == 4
    assert all(sample.endswith(".") and 2 <= sample.count(". ") < 30 for sample in samples)
    assert space.sample(2, sentences=1, seed=0) == space.sample(2, sentences=1, seed=0) != samples[:2]


def test_a_text_depends_on_its_code_alone(space, texts):
    codes = space.encode(texts)
    decoded = space.decode(codes, sentences=2)
    assert decoded == [space.decode(code, sentences=2)[0] for code in codes]
    assert space.interpolate(texts[0], texts[3], 3, sentences=2)[::2] == decoded[::3]
    assert [space.tokenizer(text)["input_ids"].count(3) for text in decoded] == [2] * 4


def test_a_prompt_is_continued_with_a_space():
    (result,) = pipeline("text-generation", model=starter("abstracts"))("We study", max_new_tokens=8)
    assert result["generated_text"].startswith("We study ")


def test_a_prompt_and_kept_sentences_go_on_as_the_whole_text_does(space):
    code = space.encode("We map the molecular gas of nearby galaxies.")
    whole = space.decode(code, sentences=3, seed=2)[0]
    assert space.rewrite("One. Two. Three.", [], code, seed=2) == space.rewrite(whole, [0, -1], code, seed=2) == whole
    prompt = " ".join(whole.split()[:3])
    assert list(space._decoder.decode(code, 2, 3, prompt)) == [whole]


@pytest.mark.parametrize("name", ["abstracts", "abstracts-outlined"])
def test_a_prompt_is_kept_and_its_sentences_count(name):
    space = LatentSpace.from_pretrained(starter(name))
    texts = space.sample(2, prompt="Stars shine. We", sentences=3, seed=[1, 2])
    assert [(text[:15], space.tokenizer(text)["input_ids"].count(3)) for text in texts] == [("Stars shine. We", 3)] * 2
    assert space.sample(prompt="Stars shine. We", sentences=3, seed=[2]) == texts[1:] != texts[:1]


def test_the_added_weights_of_a_subclass_are_kept_or_refused(make_mlvae, tokenizer, tmp_path):
    class WithProbe(MLVAEForCausalLM):
        def __init__(self, config):
            super().__init__(config)
            self.probe = torch.nn.Linear(4, 2)

    model = WithProbe(make_mlvae().config)
    LatentSpace(model, tokenizer).save_pretrained(tmp_path / "first")
    LatentSpace.from_pretrained(tmp_path / "first").save_pretrained(tmp_path / "second")
    assert torch.equal(LatentSpace.from_pretrained(tmp_path / "second", "cpu").model.probe.weight, model.probe.weight)

    path = tmp_path / "second" / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"architectures": ["NotImported"]}))
    with pytest.raises(ValueError, match=r"probe\.bias.*import NotImported"):
        LatentSpace.from_pretrained(tmp_path / "second")


@torch.no_grad()
def test_the_topic_pull_lifts_the_tokens_that_a_sentence_lacks(monkeypatch, space, texts):
    monkeypatch.setattr(decoder, "_SENTENCE_TOKENS", 14)
    model, codes, seeds = space.model, space.encode(texts), torch.zeros(4).long()
    greedy = decoder.Decoder(model, space.tokenizer, temperature=0, top_k=0, rules={})
    pulled, plain = (
        greedy._sample(codes, seeds, seeds + 1, [model.config.bos_token_id], {"well_formed": True, "topic_pull": pull})
        for pull in (2.0, 0)
    )
    assert pulled != plain
    for code, sentence in zip(codes.split(1), pulled, strict=True):
        ids = torch.tensor(sentence[:-1])  # without the marker, which ends a sentence at the limit
        given, centre = model.bag_of_words.log_probabilities(torch.cat([code, 0 * code]))
        for place, logits in enumerate(model(ids[None, :-1], latent=code).logits[0], 1):
            scores = logits + 2 * (given - centre).index_fill(0, ids[:place], 0)
            assert scores[3:].argmax() + 3 == ids[place]  # past the padding, start and end tokens


@pytest.mark.parametrize("settings", [{"vae_type": "ml-lm"}, {"bow_weight": 0}])
def test_a_topic_pull_needs_a_trained_bag_of_words(make_mlvae, tokenizer, settings):
    with pytest.raises(ValueError, match="bow_weight"):
        LatentSpace(make_mlvae(**settings), tokenizer, topic_pull=0.5)


def test_the_hashed_noise_samples_from_the_softmax():
    scores = torch.tensor([0.0, 1.0, -1.0, 2.0])
    noise = gumbel_noise(torch.arange(200_000)).view(-1, 4)
    torch.testing.assert_close((scores + noise).argmax(1).bincount() / 50_000, scores.softmax(0), atol=0.007, rtol=0)


def test_importance_sampling_finds_the_integral_over_the_code(make_mlvae, tokenizer):
    model = make_mlvae(vae_type="ml-vae-s", latent_size=1)
    with torch.no_grad():
        model.model.latent.posteriors[0].weight.zero_()
        model.model.latent.posteriors[0].bias.copy_(torch.tensor([0.7, 0.6]))
    grid = torch.linspace(-7, 7, 701)[:, None]
    ids = tokenizer(["the courier"] * 701, return_tensors="pt")["input_ids"]
    joint = torch.distributions.Normal(0, 1).log_prob(grid[:, 0]) - model(ids, labels=ids, latent=grid).reconstruction
    exact = joint.logsumexp(0).item() + math.log(0.02)
    figures = LatentSpace(model, tokenizer).evaluate(["the courier"] * 40, samples=100, n=0)
    assert -2 * math.log(figures["word_perplexity"]) == pytest.approx(exact, abs=0.04)
    assert figures["elbo"] < exact - 0.1


def test_codes_may_be_numpy_arrays(space, texts):
    codes = space.encode(texts)
    array = codes.numpy().astype(np.float64)[::-1]  # torch takes neither that order nor, on MPS, that type
    array.flags.writeable = False
    assert space.decode(array, 1) == space.decode(codes.flip(0), 1)
    assert space.rewrite("One. Two.", [0], array[0]) == space.rewrite("One. Two.", [0], codes[-1])
    assert space.transfer("Hm.", array[0], sentences=1) == space.transfer("Hm.", codes[-1], sentences=1)
    assert space.sample(1, None, 1, 0, array[0]) == space.sample(1, None, 1, 0, codes[-1])
    assert space.neighbours(array, among=np.array(texts), k=1)[0].flatten().tolist() == [3, 2, 1, 0]
    ids = torch.tensor([[1, 50]] * 4)
    assert torch.equal(space.model(ids, latent=array).logits, space.model(ids, latent=codes.flip(0)).logits)
    written = [space.model.generate(latent=row, do_sample=False, max_new_tokens=5) for row in (array[0], codes[-1])]
    assert torch.equal(*written)


def test_a_stream_gives_the_samples_of_its_seed_and_starts_at_once(monkeypatch, space):
    assert list(space.stream(3, sentences=1, seed=4)) == space.sample(3, sentences=1, seed=4)
    monkeypatch.setattr(drawing, "_CODES_AT_ONCE", 2)
    assert len(set(space.stream(5, sentences=1, seed=4))) == 5
    assert next(space.stream(10**15, sentences=1, seed=4)) == space.sample(2, sentences=1, seed=4)[0]


def test_with_a_seed_for_each_a_text_depends_on_its_own_alone(space, texts):
    codes = space.encode(texts[:1] * 3)
    decoded = space.decode(codes, sentences=1, seed=[5, 6, 5])
    assert decoded[0] == decoded[2] == space.decode(codes[0], sentences=1, seed=5)[0] != decoded[1]
    assert space.sample(2, sentences=1, seed=[7, 8])[1] == space.sample(1, sentences=1, seed=[8])[0]
    with pytest.raises(ValueError, match="seed"):
        space.decode(codes, seed=[1, 2])


@pytest.mark.parametrize("case", [str.upper, str.title])
def test_a_text_in_capitals_encodes_near_its_original(space, case):
    text = "We measure the stellar masses of nearby galaxies with JWST. Their halos are rich in gas."
    as_typed = LatentSpace(AutoModelForCausalLM.from_pretrained(starter("abstracts"), recase=False), space.tokenizer)
    original, changed = space.encode([text, case(text)])
    assert torch.cosine_similarity(original, changed, dim=0) > 0.95
    same, far = as_typed.encode([text, case(text)])
    torch.testing.assert_close(original, same, atol=1e-5, rtol=0)
    assert torch.cosine_similarity(original, far, dim=0) < 0.9
