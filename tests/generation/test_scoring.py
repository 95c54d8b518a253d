import textwrap
from collections import Counter

import pytest
import torch

from hf_mlvae_artree import LatentSpace, starter
from hf_mlvae_artree.generation.scoring.counts import Counts, Features
from hf_mlvae_artree.generation.scoring.scorer import sentence_costs
from hf_mlvae_artree.modeling.batching import pad

USUAL = (
    "We measure the stellar masses of nearby galaxies. Our results agree with recent simulations. "
    "We find that the star formation rate is higher in the most massive of them."
)
JUNK = {
    "repeats": "We study the model. " * 12,
    "too short": "We",
    "numbers": " ".join(map(str, range(40))),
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
        space.calibrate(texts + junk)
    with pytest.raises(ValueError, match="ordinary texts"):
        space.calibrate([""])


def test_a_text_on_another_topic_is_not_blamed_on_its_word_order(abstracts):
    (found,) = abstracts.screen("We went there for lunch and the waiter was rude. My soup was cold, so I sent it back.")
    assert found.reason in ("unknown words", "unlikely text")


@pytest.mark.parametrize("line_break", ["\n", "\n\n", " \r\n\t"])
def test_spacing_makes_no_difference_and_the_sentence_is_given_as_typed(abstracts, line_break):
    for text in (JUNK["odd passage"], "A state-of-the-art star-forming-galaxy model.", "这里的米饭很好吃" * 5):
        wrapped = line_break.join(textwrap.wrap(text, 24))
        plain, found = abstracts.screen([text, wrapped])
        assert (found.score, found.reason) == (pytest.approx(plain.score, abs=1e-3), plain.reason)
        assert found.sentence in wrapped
        assert "".join(found.sentence.split()) == "".join(plain.sentence.split())


def test_counts_find_junk_among_the_counted_texts_and_are_saved(make_mlvae, tokenizer, rows, tmp_path):
    """The model is untrained, so only the counts can tell. It gives every token about the same cost."""
    texts = [row["text"] for row in rows]
    advert = "The driver sent my parcel to the depot and the depot sent my parcel to a driver who was then very kind"
    junk = {
        "odd characters": "Yesterday|the|DEPOT>>charged__me<twice/> and lost it.",
        "boilerplate": f"{advert} to me and to all of us, as the driver was to all at the depot.",
        "word order": "Yesterday my the parcel the driver my depot the my the kept my parcel the me my the depot.",
    }
    space = LatentSpace(make_mlvae(), tokenizer)
    space.calibrate(texts[:100], texts[100:] + list(junk.values()) + [junk["boilerplate"]] * 5)
    space.save_pretrained(tmp_path)
    opened = LatentSpace.from_pretrained(tmp_path)
    assert [found.reason for found in opened.screen(list(junk.values()))] == list(junk)
    assert sum(found.unusual for found in opened.screen(texts[100:200])) <= 3
    opened.counts = None
    assert not any(found.unusual for found in opened.screen([junk["word order"]]))


def test_the_counts_are_those_of_the_other_texts(rows):
    texts = [row["text"].lower().replace(".", "").replace(",", "") for row in rows[:30]] + ["zebra zebra zebra"]
    counts, holders = Counts.of(texts, str), Counter(word for text in texts for word in set(text.split()))
    for text in texts:
        expected = [holders[word] - 1 if holders[word] >= 3 else 0 for word in text.split()]
        assert counts.others("words", Features.of(text)).tolist() == expected


def test_no_long_number_or_address_is_counted():
    first, second = (
        Counts.of([f"Mail {name}@example.org about card {number} today."] * 5, str)
        for name, number in (("quixby", "4929 8817 3302"), ("vorlax", "5546 1203 7781"))
    )
    assert len(first.hashes["words"]) == 4
    assert all((first.hashes[kind] == second.hashes[kind]).all() for kind in Features._fields)


@torch.no_grad()
def test_sentence_costs_add_up_to_the_cost_of_the_tokens_in_any_batch(make_mlvae, tokenizer, texts):
    model, rows = make_mlvae(), tokenizer(texts)["input_ids"]
    costs = sentence_costs(model, pad(rows, tokenizer), None)
    assert [len(nats) for _, nats in costs] == [3, 1, 1, 1]
    for text, ids, (tokens, nats) in zip(texts, map(torch.tensor, rows), costs, strict=True):
        scored = len(ids) - 1 - text.endswith(".")
        expected = torch.nn.functional.cross_entropy(model(ids[None]).logits[0, :scored], ids[1 : scored + 1])
        assert (tokens.sum(), nats.sum() / scored) == pytest.approx((scored, expected.item()))
    assert LatentSpace(model, tokenizer).score([]).shape == (0,)
