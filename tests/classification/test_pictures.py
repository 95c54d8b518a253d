from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hf_mlvae_artree.classification.pictures.pages import figure
from hf_mlvae_artree.classification.pictures.tree_svg import tree_svg
from hf_mlvae_artree.classification.pictures.tree_text import tree_text
from hf_mlvae_artree.classification.pictures.tree_view import NO_FACTOR, TreeView, rival_column
from hf_mlvae_artree.configuration.names import SINGLE
from hf_mlvae_artree.data.labels import Labels
from hf_mlvae_artree.modeling.artree.cartesian import cartesian_trees
from hf_mlvae_artree.modeling.ops.segments import Segments

LABELS = Labels(SINGLE, ("<b>", "no", "third"))
RANKED = {
    "label": "<b>",
    "score": 0.9,
    "words": ["<script>", "&", "[bold]", "x\x1b", "end"],
    "offsets": [(0, 8), (8, 9), (10, 16), (17, 19), (20, 23)],
    "parents": [2, 0, -1, 4, 2],
    "importance": [3, 1, 5, 2, 4],
    "subtree_labels": ["no", "no", "<b>", "<b>", "<b>"],
    "subtree_scores": [0.6, 0.5, 0.9, 0.7, 0.8],
}
VOTED = RANKED | {
    "shares": [[0, 0, 0], [0, 0, 0], [0.5, -0.5, 0], [2, 1, -3], [-1, 1, 0]],
    "base": [0.25, 0, 0],
    "factors": [[1, 1], [1, 1], [1, -0.5], [1, 1], [1, 1]],
}


def test_a_ranking_shows_verdicts_but_none_for_a_word_alone():
    assert tree_text(TreeView(RANKED, LABELS)).plain.splitlines() == [
        "<b> 0.90",
        "┌─ <script>  no 0.60",
        "│  └─ &",
        "[bold]       <b> 0.90",
        "│  ┌─ x\ufffd",
        "└─ end       <b> 0.80",
    ]


def test_shares_are_set_against_the_runner_up_or_a_chosen_label():
    assert tree_text(TreeView(VOTED, LABELS)).plain.splitlines() == [
        "<b> 0.90   (+ <b>, - no, base +0.25)",
        "<script>& [bold] x\ufffd end",
        "┌─ <script>     0.00",
        "│  └─ &         0.00",
        "[bold]         +1.00",
        "│  ┌─ x\ufffd       +1.00",
        "└─ ×-0.50 end  -2.00",
    ]
    view = TreeView(VOTED, LABELS, rival_column(LABELS, "THIRD", True))
    assert view.contrast() == {"against": "third", "contrast": [0, 0, 0.5, 5, -1]}
    for explanation, against, message in [(VOTED, "none", "no label 'none'"), (RANKED, "no", "needs a vote-tree")]:
        with pytest.raises(ValueError, match=message):
            rival_column(LABELS, against, "shares" in explanation)


@pytest.mark.parametrize("explanation", [RANKED, VOTED])
def test_the_texts_stay_text(explanation):
    view = TreeView(explanation, LABELS)
    drawn = [text.text for text in ElementTree.fromstring(tree_svg(view)).findall(".//{*}text")]
    assert drawn.count("<script>") == drawn.count("x\ufffd") == 2  # in the text, and in the tree
    assert "<script" not in figure(view)
    assert "<b> 0" not in figure(view)


def test_without_factors_there_is_no_tree():
    view = TreeView(VOTED | {"factors": [[1, 1]] * 5}, LABELS)
    lines = tree_text(view).plain.splitlines()
    assert (lines[1:3], lines[-1]) == (["<script>& [bold] x\ufffd end", "end       -2.00"], NO_FACTOR)
    assert NO_FACTOR in tree_svg(view) and "<path" not in tree_svg(view)
    assert NO_FACTOR in figure(view) and "<svg" not in figure(view)


@pytest.mark.parametrize("count", [40, 1500])
def test_repeats_that_add_up_to_the_largest_cause_are_shown_first(count):
    words = ["not", "crash", *["="] * count]
    explanation = VOTED | {
        "words": words,
        "offsets": [(9 * word, 9 * word + 1) for word in range(len(words))],
        "parents": [-1 if word % 60 == 0 else word - 1 for word in range(len(words))],
        "shares": [[0, 0, -9], [0.5, 0, 0], *[[16 / count, 0, 0]] * count],
        "factors": [[1, 0.9], *[[1, 1]] * (count + 1)],
    }
    view = TreeView(explanation, LABELS)
    assert view.totals(7)[0] == (f"= ({count:,} times)", pytest.approx(16))
    assert sum(weight for _, weight in view.totals(1)) == pytest.approx(16.5)
    assert all("+16.00" in picture for picture in (tree_text(view).plain, tree_svg(view), figure(view)))
    assert len(tree_text(view).plain.splitlines()) < 50


@given(st.integers(1, 300), st.integers(0, 999))
def test_a_folded_tree_loses_no_word_and_fits_a_phone(count, seed):
    chance = np.random.default_rng(seed)
    explanation = VOTED | {
        "words": ["w" * length for length in chance.integers(1, 60, count)],
        "offsets": [(2 * word, 2 * word + 1) for word in range(count)],
        "parents": cartesian_trees(
            torch.tensor(chance.random(count)), Segments.from_starts(torch.arange(count) % 40 == 0)
        ).parent.tolist(),
        "shares": (chance.normal(size=(count, 3)) ** 3).tolist(),
        "factors": chance.choice([1, 1, 1, 1, 1, -0.5], (count, 2)).tolist(),
    }
    view = TreeView(explanation, LABELS)
    lines = view.lines(most=7, whole=6)
    assert [word for line in lines for word in line.words] == list(view.tree_words)
    shown = {line.words.start for line in lines if line.parent is not None}
    sizes = {line.words.start: abs(sum(view.weights[word] for word in line.words)) for line in lines}
    assert not lines or max(sizes, key=sizes.get) in shown
    sides = [(line.parent, at < line.parent) for at, line in enumerate(lines) if line.parent not in (None, -1)]
    assert len(sides) == len(set(sides))  # it is still a binary tree
    picture = ElementTree.fromstring(tree_svg(view))
    for text in picture.findall(".//{*}text"):
        assert (
            "text-anchor" in text.attrib
            or float(text.get("x")) + 7.83 * len(text.text) <= int(picture.get("width")) <= 360
        )
