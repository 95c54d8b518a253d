from itertools import pairwise
from xml.etree import ElementTree

from hf_mlvae_artree.plots.tree_svg import tree_page, tree_svg
from hf_mlvae_artree.plots.tree_text import tree_text

WORDS = ["<script>", "&", "[bold]", "x\x1b", "end"]
LABELS = ["<b>", "no"]
TREE = {
    "label": "<b>",
    "score": 0.9,
    "words": WORDS,
    "parents": [2, 0, -1, 4, 2],
    "subtree_labels": ["no", "no", "<b>", "<b>", "<b>"],
    "subtree_scores": [0.6, 0.5, 0.9, 0.7, 0.8],
}


def test_the_terminal_tree_keeps_order_and_text():
    assert tree_text(TREE, LABELS).plain.splitlines() == [
        "<b> 0.90",
        "┌─ <script>  no 0.60",
        "│  └─ &      no 0.50",
        "[bold]       <b> 0.90",
        "│  ┌─ x\ufffd     <b> 0.70",
        "└─ end       <b> 0.80",
    ]


def test_the_svg_has_words_in_order_and_parents_above():
    groups = ElementTree.fromstring(tree_svg(TREE, LABELS))[-1]
    words = [group.find("{*}text") for group in groups]
    assert [word.text for word in words] == [word.replace("\x1b", "\ufffd") for word in WORDS]
    boxes = [group.find("{*}rect") for group in groups]
    for left, right in pairwise(boxes):
        assert float(left.get("x")) + float(left.get("width")) < float(right.get("x"))
    heights = [float(word.get("y")) for word in words]
    assert all(heights[parent] < heights[word] for word, parent in enumerate(TREE["parents"]) if parent >= 0)


def test_the_page_holds_no_markup_from_the_texts():
    page = tree_page([TREE, {"label": "no", "score": 0.5, "words": [], "parents": []}], LABELS)
    assert page.count("<svg") == 2
    assert "<script" not in page
    assert "<b>" not in page
