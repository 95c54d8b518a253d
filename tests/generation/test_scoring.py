import random

import pytest
import torch

from hf_mlvae_artree import LatentSpace, starter
from hf_mlvae_artree.generation.scoring.checks import CHECKS, Measured
from hf_mlvae_artree.generation.scoring.costs import sentence_costs
from hf_mlvae_artree.modeling.batching import pad

USUAL = (
    "We measure the stellar masses of nearby galaxies. Our results agree with recent simulations. "
    "We find that the star formation rate is higher in the most massive of them."
)
JUNK = {
    "repeats": "We study the model. " * 12,
    "too short": "We",
    "numbers": " ".join(map(str, range(40))),
    "cookie notice": f"{USUAL} This website uses cookies.",
    "word order": " ".join(random.Random(0).sample(USUAL.split(), len(USUAL.split()))),
    "unknown words": "Wir messen die Massen naher Galaxien, und unsere Ergebnisse stimmen damit überein.",
    "odd passage": f"{USUAL} Buy cheap pills from my uncle, who cooks lovely soup on Sundays! {USUAL[:49]}",
    "empty": " ",
}


@pytest.fixture(scope="module")
def abstracts():
    return LatentSpace.from_pretrained(starter("abstracts"))


def test_each_kind_of_junk_ranks_above_ordinary_text_and_gets_its_reason(abstracts):
    ordinary, junk = abstracts.screen([USUAL, USUAL[:49]]), abstracts.screen(list(JUNK.values()))
    assert [(result.unusual, result.reason) for result in ordinary] == [(False, None)] * 2
    assert [(result.unusual, result.reason) for result in junk] == [(True, reason) for reason in JUNK]
    assert min(result.score for result in junk) > max(result.score for result in ordinary)
    assert junk[-2].sentence.startswith("Buy cheap")


@pytest.mark.parametrize("name", ["abstracts", "abstracts-outlined"])
def test_a_model_that_saved_no_threshold_still_ranks_junk_first(name):
    space = LatentSpace.from_pretrained(starter(name))
    space.model.config.score_limits = {}
    junk = [text for reason, text in JUNK.items() if reason != "odd passage"]
    assert space.score(junk).min() > space.score(USUAL)
    assert not space.screen(USUAL)[0].unusual


def test_training_saves_a_threshold_that_junk_among_the_ordinary_texts_does_not_hide(labelled_writer, rows):
    space, texts = LatentSpace.from_pretrained(labelled_writer), [row["text"] for row in rows[:100]]
    junk = [JUNK[reason] for reason in ("repeats", "too short", "numbers", "unknown words")]
    assert space.model.config.score_limits
    for _ in range(2):
        assert sum(result.unusual for result in space.screen(texts)) <= 5
        assert all(result.unusual for result in space.screen(junk))
        space.calibrate(texts + junk * 3)
    with pytest.raises(ValueError, match="ordinary texts"):
        space.calibrate([""])


@pytest.mark.parametrize(
    "text, expected",
    [
        ("We use cookies.", 1),
        ("Accept all cookies, or change your Settings.", 1),
        ("The cookies were warm, and they accept cards.", 0),
        ("They use cookie dough in the shakes.", 0),
    ],
)
def test_a_cookie_notice_is_told_from_a_biscuit(text, expected):
    assert CHECKS["cookie notice"].measure(Measured(text, [], None)) == expected


@torch.no_grad()
def test_sentence_costs_add_up_to_the_cost_of_the_tokens_in_any_batch(make_mlvae, tokenizer, texts):
    model, rows = make_mlvae(), tokenizer(texts)["input_ids"]
    costs = sentence_costs(model, pad(rows, tokenizer), None)
    assert [len(own.nats) for own in costs] == [3, 1, 1, 1]
    for text, ids, own in zip(texts, map(torch.tensor, rows), costs, strict=True):
        scored = len(ids) - 1 - text.endswith(".")
        expected = torch.nn.functional.cross_entropy(model(ids[None]).logits[0, :scored], ids[1 : scored + 1])
        assert (own.tokens.sum(), own.nats.sum() / scored) == pytest.approx((scored, expected.item()))
    assert LatentSpace(model, tokenizer).score([]).shape == (0,)
