import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hf_mlvae_artree import LatentSpace
from hf_mlvae_artree.generation.restyling.readings import Readings
from hf_mlvae_artree.generation.restyling.words import Change, edit_of, edited, words_of


@pytest.fixture(scope="module")
def space(labelled_writer):
    return LatentSpace.from_pretrained(labelled_writer)


def test_complaints_become_praise_and_keep_who_and_when(space, rows):
    complaints = [row["text"] for row in rows if row["label"] == "complaint"][:10]
    results = space.restyle(complaints, "praise", strength=2)
    assert sum(old.split()[:3] == new.split()[:3] for old, new in zip(complaints, results, strict=True)) >= 8
    assert sum(old != new for old, new in zip(complaints, results, strict=True)) >= 8
    gains = (space.encode(results) - space.encode(complaints)) @ torch.tensor(space.model.config.attributes["praise"])
    assert (gains > 0).sum() >= 8


def test_a_sentence_that_has_the_style_already_stays_as_it_was_typed(space):
    fine = "Yesterday the  driver arrived early.\n\n"
    (result,) = space.restyle(fine + "Last week the depot charged me twice!", "praise", strength=2)
    assert result.startswith(fine + "Last week the depot ")
    assert result.endswith("!")
    assert "charged" not in result


def test_names_numbers_and_addresses_are_kept(space):
    fixed = ["McAllister", "42", "a@b.example", "😠"]
    (result,) = space.restyle("Yesterday McAllister lost my parcel 42 and ignored a@b.example 😠.", "praise", 5)
    assert [word for word in fixed if word in result] == fixed


def test_strength_0_changes_nothing_and_a_negative_one_leads_the_other_way(space):
    text, praise = "Yesterday the depot charged me twice.", torch.tensor(space.model.config.attributes["praise"])
    assert space.restyle(text, "praise", 0) == [text]
    assert space.restyle(text, -praise, -2) == space.restyle(text, "PRAISE", 2) != [text]


@given(st.text(max_size=40))
def test_edits_quote_the_text_and_never_overlap(space, text):
    (edits,) = space.edits(text, "praise", 3)
    assert [text[edit.start : edit.end] for edit in edits] == [edit.old for edit in edits]
    places = [place for edit in edits for place in edit[:2]]
    assert places == sorted(places)


@pytest.mark.parametrize(
    "text, changes, expected",
    [
        ("The soup was COLD!", [(3, 4, " hot")], "The soup was HOT!"),
        ("Cold soup, sadly.", [(0, 1, "hot")], "Hot soup, sadly."),
        ("Not good at all.", [(0, 1, ""), (2, 4, "")], "Good."),
        ("Not good at all.", [(0, 1, ""), (2, 2, " food")], "Good food at all."),
        ("I liked it.", [(1, 1, " never")], "I never liked it."),
        ("So, I left.", [(2, 4, " we stayed")], "So, we stayed."),
        ("Then they left.", [(1, 2, " i")], "Then I left."),
        ("then they left.", [(1, 2, " i")], "then i left."),
        ("It was (bad).", [(3, 4, " good")], "It was (good)."),
    ],
)
def test_an_edit_takes_the_case_and_the_spacing_of_its_place(text, changes, expected):
    words = words_of(text, 0, len(text), lambda word: True)
    assert edited(text, [edit_of(Change(*change), words, text) for change in changes]) == expected


@torch.no_grad()
def test_joined_readings_score_as_the_whole_texts_do(make_mlvae):
    model, codes = make_mlvae(), torch.randn(2, 4)
    start = Readings.start(model, codes)
    (short, _), (long, _) = start.after([0], [[50]]), start.after([0, 0], [[60], [61, 62]])
    totals = Readings.joined([(long, 1), (short, 0)]).after([0, 1], [[70, 71], [72]])[1]
    for total, (ids, new) in zip(totals, [([1, 61, 62, 70, 71], 2), ([1, 50, 72], 1)], strict=True):
        logits = model(torch.tensor([ids, ids]), latent=codes).logits + start.tilt
        steps = logits.log_softmax(2)[:, range(len(ids) - 1), ids[1:]]
        torch.testing.assert_close(total, steps[:, -new:].sum(1))


def test_a_model_with_outlines_says_that_it_cannot_restyle(make_mlvae, tokenizer):
    with pytest.raises(ValueError, match="default variant"):
        LatentSpace(make_mlvae(vae_type="ml-vae-p"), tokenizer).restyle("Hm.", torch.ones(4))
