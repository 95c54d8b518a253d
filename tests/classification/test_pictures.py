from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_mlvae_artree.classification.flat_trees import FlatTrees
from hf_mlvae_artree.classification.pictures.pages import figure
from hf_mlvae_artree.classification.pictures.tree_svg import tree_svg
from hf_mlvae_artree.classification.pictures.tree_text import tree_text
from hf_mlvae_artree.classification.pictures.tree_view import TreeView
from hf_mlvae_artree.configuration.names import SINGLE
from hf_mlvae_artree.data.labels import Labels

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
    assert TreeView.checked(VOTED, LABELS, "THIRD").contrast() == {"against": "third", "contrast": [0, 0, 0.5, 5, -1]}
    for explanation, against, message in [(VOTED, "none", "no label 'none'"), (RANKED, "no", "needs a vote-tree")]:
        with pytest.raises(ValueError, match=message):
            TreeView.checked(explanation, LABELS, against)


@pytest.mark.parametrize("explanation", [RANKED, VOTED])
def test_the_texts_stay_text(explanation):
    view = TreeView(explanation, LABELS)
    drawn = [text.text for text in ElementTree.fromstring(tree_svg(view)).findall(".//{*}text")]
    assert drawn.count("<script>") == drawn.count("x\ufffd") == 2  # in the text, and in the tree
    assert "<script" not in figure(view, "<script>")
    assert "<b> 0" not in figure(view)


@given(st.integers(0, 300), st.integers(0, 999))
def test_a_folded_tree_loses_no_word_and_fits_a_phone(count, seed):
    chance = np.random.default_rng(seed)
    explanation = VOTED | {
        "words": ["w" * length for length in chance.integers(1, 60, count)],
        "offsets": [(2 * word, 2 * word + 1) for word in range(count)],
        "parents": FlatTrees.of(chance.random(count), np.arange(count) // 40).parent.tolist(),
        "shares": (chance.normal(size=(count, 3)) ** 3).tolist(),
        "factors": chance.choice([1, 1, 1, 1, 1, -0.5], (count, 2)).tolist(),
    }
    view = TreeView(explanation, LABELS)
    lines = view.lines(most=7, whole=6)
    assert [word for line in lines for word in line.words] == list(range(count))
    shown = {line.words.start for line in lines if line.parent is not None}
    assert not count or np.abs(view.weights).argmax() in shown
    sides = [(line.parent, at < line.parent) for at, line in enumerate(lines) if line.parent not in (None, -1)]
    assert len(sides) == len(set(sides))  # it is still a binary tree
    picture = ElementTree.fromstring(tree_svg(view))
    for text in picture.findall(".//{*}text"):
        assert (
            "text-anchor" in text.attrib
            or float(text.get("x")) + 7.83 * len(text.text) <= int(picture.get("width")) <= 360
        )
