import json
import logging
import random
from itertools import compress, product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import GPT2Config, GPT2LMHeadModel, RobertaConfig, RobertaForMaskedLM

from hf_mlvae_artree import LatentSpace, train_mlvae, train_tokenizer
from hf_mlvae_artree.generation.restyling import search
from hf_mlvae_artree.generation.restyling.language_models import Gap, OwnModel, vocabulary_of
from hf_mlvae_artree.generation.restyling.words import edited, edits_of, typeset, words_of

COMPLAINT = "We had an awful soup."
VERDICTS = {
    "complaint": ["an awful", "an odd", "a poor", "a dull"],
    "praise": ["a lovely", "a great", "an ideal", "an epic"],
}
PRAISED = {f"We had {verdict} soup." for verdict in VERDICTS["praise"]}


def trained(folder, template, parts, verdicts):
    rows = [
        {"text": template.format(*own, verdict=word), "label": label}
        for label, words in verdicts.items()
        for word, own in product(words, product(*parts))
    ]
    sizes = {f"{name}_size": 32 for name in ("embedding", "hidden", "plan", "encoder")}
    return train_mlvae(rows, folder, epochs=5, set=sizes | {"learning_rate": 0.02, "bf16": False})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    parts = [["We had", "It was", "They sold"], ["soup", "pizza", "coffee", "salad", "tea"], [".", " today."]]
    trained(tmp_path_factory.getbasetemp() / "verdicts", "{} {verdict} {}{}", parts, VERDICTS)
    return tmp_path_factory.getbasetemp() / "verdicts"


@pytest.fixture(scope="module")
def space(folder):
    return LatentSpace.from_pretrained(folder)


@pytest.mark.parametrize("by_code", [False, True])
def test_only_the_verdict_changes_and_its_article_follows(folder, by_code):
    space = LatentSpace.from_pretrained(folder)
    space.style_classifier = None if by_code else space.style_classifier
    results = space.restylings([f"We had {verdict} soup." for verdict in VERDICTS["complaint"]], "praise")
    assert {result.text for result in results} <= PRAISED
    assert all(result.done and result.before < 0.5 < result.after for result in results)
    after = torch.tensor([result.after for result in results])
    torch.testing.assert_close(space.style([result.text for result in results], "praise"), after)


def test_a_verdict_with_capitals_is_no_name(space):
    capital, shouted = space.restyle(["We had an Awful soup.", "We had an AWFUL soup."], "praise")
    assert capital in PRAISED
    assert shouted.lower().capitalize() in PRAISED
    assert shouted.split()[3].isupper()


def test_a_sentence_that_has_the_style_already_stays_as_it_was_typed(space):
    fine = "It was a  lovely tea.\n\n"
    whole, mixed = space.restylings([fine, fine + COMPLAINT], "praise")
    assert (whole.text, whole.edits, whole.done) == (fine, [], True)
    assert mixed.text.removeprefix(fine) in PRAISED


def with_judge(space, judge):
    space = LatentSpace(space.model, space.tokenizer)
    space._restyler("praise", 1).judge = judge
    return space


def test_a_text_that_cannot_be_moved_comes_back_unchanged(space):
    shorter_is_better = with_judge(space, lambda texts: [-5.0 - len(text) for text in texts])
    (result,) = shorter_is_better.restylings(COMPLAINT, "praise")
    assert (result.text, result.edits, result.done, result.after) == (COMPLAINT, [], False, result.before)


def test_a_result_that_is_less_fluent_is_not_done_though_the_judge_would_take_it(space, monkeypatch):
    """This judge wants no verb, and the decoder knows that a sentence needs one."""

    def judge(texts):
        return [-9.0 if {"had", "was", "sold"} & set(text.split()) else 5.0 for text in texts]

    (result,) = with_judge(space, judge).restylings(COMPLAINT, "praise")
    assert (result.text, result.done) == (COMPLAINT, False)
    monkeypatch.setattr(search.Change, "is_fluent", True)
    assert with_judge(space, judge).restylings(COMPLAINT, "praise")[0].done


def test_a_word_without_style_stays_though_dropping_it_would_please_the_judge(space):
    def judge(texts):
        return [-9.0 if "awful" in text else -3.0 if "soup today" in text else 5.0 for text in texts]

    (result,) = with_judge(space, judge).restylings("We had an awful soup today.", "praise")
    assert (result.edits, result.done) == ([], False)


@pytest.mark.parametrize("kept", ["McAwful", "42", "a@b.example", "😠", "example.com/awful", "awful.txt", "@awful"])
def test_names_numbers_and_addresses_are_never_among_the_words_that_may_change(space, kept):
    restyler = space._restyler("praise", 1)
    (sentence,) = restyler._sentences(f"We had an awful soup {kept} today")
    restyler._mark_style_words(sentence, strength=1)
    assert [word.text for word in compress(sentence.words, sentence.may_change)] == ["awful"]


def test_a_verdict_is_replaced_in_a_script_without_spaces(tmp_path):
    verdicts = {"bad": ["很差", "太糟糕", "很难吃", "不行"], "good": ["很好", "太棒", "很美味", "不错"]}
    parts = [["这里的", "昨天的"], ["茶", "米饭", "面包", "面条", "服务", "饺子"], ["。", "啊！", "，真的。"]]
    space = trained(tmp_path / "model", "{}{}{verdict}{}", parts, verdicts)
    results = space.restyle([f"这里的米饭{verdict}。" for verdict in verdicts["bad"]], "good")
    assert sum(result in [f"这里的米饭{verdict}。" for verdict in verdicts["good"]] for result in results) >= 3


def test_strength_0_changes_nothing_and_a_negative_one_leads_the_other_way(space):
    praise = torch.tensor(space.model.config.attributes["praise"])
    assert space.restyle(COMPLAINT, "praise", 0) == [COMPLAINT]
    assert space.restyle(COMPLAINT, -praise, -2) == space.restyle(COMPLAINT, "PRAISE", 2) != [COMPLAINT]


def test_the_classifier_is_saved_with_the_model_until_its_directions_change(labelled_writer, tmp_path):
    space = LatentSpace.from_pretrained(labelled_writer)
    space.save_pretrained(tmp_path / "copy")
    expected = space.style_classifier.classifier.predict_proba(COMPLAINT)[:, 1]
    assert LatentSpace.from_pretrained(tmp_path / "copy").style(COMPLAINT, "praise") == pytest.approx(
        expected, rel=1e-3
    )

    space.model.config.attributes = {"praise": space.model.config.attributes["complaint"][::-1]}
    space.save_pretrained(tmp_path / "moved")
    moved = LatentSpace.from_pretrained(tmp_path / "moved")
    assert moved.style_classifier is None
    assert space.style(COMPLAINT, "praise") == moved.style(COMPLAINT, "praise")


def test_a_masked_writer_proposes_the_words_and_a_causal_one_is_refused(space):
    tokenizer = train_tokenizer(["so splendid"] * 2)
    tokenizer.add_special_tokens({"mask_token": "<mask>"})
    sizes = {"vocab_size": len(tokenizer), "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    masked = LatentSpace(space.model, space.tokenizer, writer=(RobertaForMaskedLM(RobertaConfig(**sizes)), tokenizer))
    proposer = masked._restyler("praise", 1)._proposer
    assert list(proposer.vocabulary.words) == [word for word in proposer.vocabulary.words if word in "splendid"]
    assert proposer.log_probabilities([Gap("It was <mask>", "slow", ".")]).shape == (1, len(proposer.word_ids))
    assert len(masked.restyle(COMPLAINT, "praise")) == 1

    causal = LatentSpace(space.model, space.tokenizer, writer=(GPT2LMHeadModel(GPT2Config(**sizes)), tokenizer))
    with pytest.raises(ValueError, match="distilroberta"):
        causal.restyle(COMPLAINT, "praise")
    assert causal.style(COMPLAINT, "praise") < 0.5


def test_a_poor_judge_says_so_when_it_is_measured_and_when_it_is_used(labelled_writer, rows, tmp_path, caplog):
    space = LatentSpace.from_pretrained(labelled_writer)
    assert space.style_classifier.accuracies == {"complaint": 1.0, "praise": 1.0}
    space.style(COMPLAINT, "praise")
    assert "is poor" not in caplog.text

    chance = random.Random(0)
    tossed = [(row["text"], [chance.choice(["complaint", "praise"])]) for row in rows]
    space.style_classifier = space.style_classifier.measured_on(tossed)
    assert space.style_classifier.accuracies["praise"] == pytest.approx(0.5, abs=0.08)
    space.save_pretrained(tmp_path)
    with caplog.at_level(logging.WARNING):
        LatentSpace.from_pretrained(tmp_path).restyle(COMPLAINT, "praise")
    assert caplog.text.count("is poor") == 1


@given(st.text(max_size=40), st.sampled_from(["", COMPLAINT]))
def test_edits_quote_the_text_and_never_overlap(space, text, complaint):
    text = f"{complaint[:-1]} {text}"
    (edits,) = space.edits(text, "praise", 3)
    assert [text[edit.start : edit.end] for edit in edits] == [edit.old for edit in edits]
    places = [place for edit in edits for place in edit[:2]]
    assert places == sorted(places)


@pytest.mark.parametrize(
    "text, changes, expected",
    [
        ("The soup was COLD!", {3: "hot"}, "The soup was HOT!"),
        ("Cold soup, sadly.", {0: "hot"}, "Hot soup, sadly."),
        ("Good soup.", {0: "not Good"}, "Not good soup."),
        ("Not good at all.", {0: "", 2: "", 3: ""}, "Good."),
        ("I liked  it.", {1: "never liked"}, "I never liked  it."),
        ("Then they left.", {1: "i"}, "Then I left."),
        ("then they left.", {1: "i"}, "then i left."),
        ("It was (very bad).", {3: "", 4: "good"}, "It was (good)."),
        ("Sadly, it is cold, sadly.", {0: "", 6: ""}, "It is cold."),
        ("An awful day, a bad end.", {1: "great", 5: "honest"}, "A great day, an honest end."),
        ("It is a bad idea.", {3: ""}, "It is an idea."),
        ("It is an odd idea.", {3: "useful"}, "It is a useful idea."),
        ("这汤很差。", {3: "好"}, "这汤很好。"),
    ],
)
def test_an_edit_takes_the_case_the_spacing_and_the_article_of_its_place(text, changes, expected):
    words = words_of(text, 0, len(text))
    pieces = typeset(words, tuple(changes.get(place, word.text) for place, word in enumerate(words)), is_english=True)
    assert "".join(pieces) == edited(text, edits_of(words, pieces)) == expected


def test_an_article_is_left_alone_in_another_language():
    text, vocabulary = "Vamos a comer.", vocabulary_of(train_tokenizer(["Vamos a comer y a ir."] * 2))
    assert "".join(typeset(words_of(text, 0, 14), ("Vamos", "a", "ir", "."), vocabulary.is_english)) == "Vamos a ir."


@torch.no_grad()
def test_a_batch_of_texts_is_read_as_each_is_alone(make_mlvae, tokenizer):
    model, code = make_mlvae(), torch.randn(1, 4)
    reader, texts = OwnModel(model, tokenizer, code), ["The driver lost my parcel", "Late"]
    fits = reader.log_probabilities([Gap(text, "", "") for text in texts])
    for text, reading, own in zip(texts, reader.read(texts), fits, strict=True):
        ids = torch.tensor(tokenizer(text)["input_ids"])
        steps = model(ids[None], latent=code).logits[0, :-1].log_softmax(1)
        assert reading.nats == pytest.approx((-steps[range(len(steps)), ids[1:]]).tolist(), rel=1e-5)
        torch.testing.assert_close(own, steps[-1, reader.word_ids])
        torch.testing.assert_close(reading.after(len(text)), steps[-1].exp())


def test_the_command_gives_one_result_for_each_row_and_counts_the_failures(run, jsonl, folder):
    rows = [{"text": COMPLAINT, "id": 1}, {"text": "", "id": 2}]
    command = ["mlvae", "restyle", "-m", folder, "--attribute", "praise"]
    result = run(*command, "--data", jsonl(rows), "--json")
    changed, empty = map(json.loads, result.stdout.splitlines())
    assert empty == {"text": "", "edits": [], "before": 0.5, "after": 0.5, "done": False, "input": rows[1]}
    assert "1 of 2 texts could not" in result.stderr
    assert changed["done"]
    assert changed["before"] < 0.5 < changed["after"]
    assert "awful" in " ".join(edit["old"] for edit in changed["edits"])
    assert run(*command, rows[0]["text"]).stdout == changed["text"] + "\n"
    assert "either" in run(*command, fails=True).stderr
    assert "'complaint', 'praise'" in run(*command, "Hm.", "--attribute", "happy", fails=True).stderr
