import math

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, pipeline

from hf_mlvae_artree import LatentSpace, starter
from hf_mlvae_artree.generation import drawing, sentence_sampler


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
    samples = space.sample(6, seed=0)
    assert len(set(samples)) == 6
    assert all(sample.endswith(".") and 2 <= sample.count(". ") < 30 for sample in samples)
    assert space.sample(6, seed=0) == samples != space.sample(6, seed=1)


def test_a_text_depends_on_its_code_alone(space, texts):
    codes = space.encode(texts)
    decoded = space.decode(codes, sentences=2)
    assert decoded == [space.decode(code, sentences=2)[0] for code in codes]
    assert space.interpolate(texts[0], texts[3], 3, sentences=2)[::2] == decoded[::3]
    assert [space.tokenizer(text)["input_ids"].count(3) for text in decoded] == [2] * 4


def test_a_prompt_is_continued_with_a_space():
    (result,) = pipeline("text-generation", model=starter("abstracts"))("We study", max_new_tokens=8)
    assert result["generated_text"].startswith("We study ")


@pytest.mark.parametrize("carry_state", [False, True])
def test_sentences_written_side_by_side_equal_those_written_in_turn(carry_state):
    model = AutoModelForCausalLM.from_pretrained(starter("abstracts"), carry_state=carry_state)
    model.generation_config.update(repeat_ban=0, paragraph_ban=0, known_words=False)
    with torch.no_grad():
        model.lm_head.bias[3] += 10  # short sentences, as greedy ones can loop
        codes = model.model.sample_prior(3)
        sampler = sentence_sampler.SentenceSampler(model, temperature=0, top_k=0, rules={})
        paragraphs = sampler(codes, torch.zeros(3).long(), {})
    in_turn = model.generate(latent=codes, do_sample=False, max_new_tokens=120)
    for paragraph, expected in zip(paragraphs, in_turn.tolist(), strict=True):
        written = [token for sentence in paragraph for token in sentence][:120]
        assert len(paragraph) > 1
        assert written == [token for token in expected if token > 2]


@torch.no_grad()
def test_the_topic_pull_lifts_the_tokens_that_a_sentence_lacks(monkeypatch, space, texts):
    monkeypatch.setattr(sentence_sampler, "_SENTENCE_TOKENS", 14)
    model, codes, seeds = space.model, space.encode(texts), torch.zeros(4).long()
    rules = {"sentences": 1, "well_formed": True}
    pulled = sentence_sampler.SentenceSampler(model, 0, 0, rules | {"topic_pull": 2.0})(codes, seeds, {})
    assert pulled != sentence_sampler.SentenceSampler(model, 0, 0, rules)(codes, seeds, {})
    for code, (sentence,) in zip(codes.split(1), pulled, strict=True):
        ids = torch.tensor([model.config.bos_token_id, *sentence])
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
    noise = sentence_sampler._gumbel_noise(torch.arange(200_000)).view(-1, 4)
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
