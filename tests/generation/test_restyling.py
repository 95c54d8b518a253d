from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import GPT2Config, GPT2LMHeadModel, RobertaConfig, RobertaForMaskedLM

from hf_mlvae_artree import LatentSpace, train_mlvae, train_tokenizer
from hf_mlvae_artree.generation.restyling.language_models import Gap, LanguageModel, Lexis
from hf_mlvae_artree.generation.restyling.words import edited, edits_of, typeset, words_of

COMPLAINT = "Yesterday the depot charged me twice."


@pytest.fixture(scope="module")
def space(labelled_writer):
    return LatentSpace.from_pretrained(labelled_writer)


def trained(jsonl, folder, template, parts, verdicts):
    rows = [
        {"text": template.format(*own, verdict=word), "label": label}
        for label, words in verdicts.items()
        for word, own in product(words, product(*parts))
    ]
    sizes = {f"{name}_size": 32 for name in ("embedding", "hidden", "plan", "encoder")}
    return train_mlvae(jsonl(rows), folder, epochs=4, set=sizes | {"learning_rate": 0.02})


@pytest.mark.parametrize("by_code", [False, True])
def test_complaints_become_praise_and_keep_who_and_when(labelled_writer, rows, by_code):
    space = LatentSpace.from_pretrained(labelled_writer)
    space.style_classifier = None if by_code else space.style_classifier
    complaints = [row["text"] for row in rows if row["label"] == "complaint"][:10]
    results = space.restylings(complaints, "praise")
    assert sum(old.split()[:2] == new.text.split()[:2] for old, new in zip(complaints, results, strict=True)) >= 8
    assert sum(result.done and result.before < 0.5 < result.after for result in results) >= 8
    after = torch.tensor([result.after for result in results])
    torch.testing.assert_close(space.style([result.text for result in results], "praise"), after)


def test_a_sentence_that_has_the_style_already_stays_as_it_was_typed(space):
    fine = "Yesterday the  driver arrived early.\n\n"
    whole, mixed = space.restylings([fine, fine + "Last week the depot charged me twice!"], "praise")
    assert (whole.text, whole.edits, whole.done) == (fine, [], True)
    assert mixed.text.startswith(fine + "Last week the depot ")
    assert mixed.text.endswith("!")
    assert "charged" not in mixed.text


def test_a_text_that_cannot_be_moved_comes_back_unchanged(space):
    space = LatentSpace(space.model, space.tokenizer)
    space._restyler("praise", 1).judge = lambda texts: [-5.0 - len(text) for text in texts]  # each deletion helps a bit
    (result,) = space.restylings(COMPLAINT, "praise")
    assert (result.text, result.edits, result.done, result.after) == (COMPLAINT, [], False, result.before)


@pytest.mark.parametrize("kept", ["McAllister", "42", "a@b.example", "😠", "example.com/lost", "lost.txt", "@lost"])
def test_names_numbers_and_addresses_are_kept(space, kept):
    (result,) = space.restyle(f"Yesterday the depot lost my parcel {kept} and charged me twice.", "praise", 3)
    assert kept in result
    assert "charged" not in result


def test_articles_follow_and_a_verdict_with_a_capital_is_no_name(jsonl, tmp_path):
    verdicts = {
        "bad": ["an awful", "an odd", "a poor", "a dull"],
        "good": ["a lovely", "a great", "an ideal", "an epic"],
    }
    parts = [["We had", "It was", "They sold"], ["soup", "pizza", "coffee", "salad", "tea"], [".", " today."]]
    space = trained(jsonl, tmp_path / "model", "{} {verdict} {}{}", parts, verdicts)
    results = space.restyle(["We had an awful soup.", "We had a poor soup.", "We had an Awful soup."], "good")
    assert set(results) <= {f"We had {verdict} soup." for verdict in verdicts["good"]}


def test_a_verdict_is_replaced_in_a_script_without_spaces(jsonl, tmp_path):
    verdicts = {"bad": ["很差", "太糟糕", "很难吃", "不行"], "good": ["很好", "太棒", "很美味", "不错"]}
    parts = [["这里的", "昨天的"], ["茶", "米饭", "面包", "面条", "服务", "饺子"], ["。", "啊！", "，真的。"]]
    space = trained(jsonl, tmp_path / "model", "{}{}{verdict}{}", parts, verdicts)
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


@pytest.mark.parametrize("is_masked", [False, True])
def test_a_writer_proposes_words_that_the_model_lacks(space, is_masked):
    tokenizer = train_tokenizer(["so splendid"] * 2)
    tokenizer.add_special_tokens({"mask_token": "<mask>"})
    sizes = {"vocab_size": len(tokenizer), "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = RobertaForMaskedLM(RobertaConfig(**sizes)) if is_masked else GPT2LMHeadModel(GPT2Config(**sizes))
    space = LatentSpace(space.model, space.tokenizer, writer=(model, tokenizer))
    space._restyler("praise", 1).judge = lambda texts: [9.0 if "splendid" in text else -9.0 for text in texts]
    assert "splendid" in space.restyle("The depot was <mask> slow.", "praise")[0]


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
    text, lexis = "Vamos a comer.", Lexis.of(train_tokenizer(["Vamos a comer y a ir."] * 2))
    assert "".join(typeset(words_of(text, 0, 14), ("Vamos", "a", "ir", "."), lexis.is_english)) == "Vamos a ir."


@torch.no_grad()
def test_a_batch_of_texts_is_read_as_each_is_alone(make_mlvae, tokenizer):
    model, code, lexis = make_mlvae(), torch.randn(1, 4), Lexis.of(tokenizer)
    reader, texts = LanguageModel(model, tokenizer, lexis, code), ["The driver lost my parcel", "Late"]
    fits = reader.fits([Gap(text, "", "") for text in texts])
    for text, tokens, own in zip(texts, reader.costs(texts), fits, strict=True):
        ids = torch.tensor(tokenizer(text)["input_ids"])
        steps = model(ids[None], latent=code).logits[0, :-1].log_softmax(1)
        assert [nats for _, nats in tokens] == pytest.approx((-steps[range(len(steps)), ids[1:]]).tolist(), rel=1e-5)
        torch.testing.assert_close(own, steps[-1, list(lexis.tokens.values())])
