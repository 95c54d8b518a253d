import html
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_mlvae_artree import Classifier
from hf_mlvae_artree.classification.explanations import Explanation, top_words
from hf_mlvae_artree.classification.neural.torch_model import TorchModel
from hf_mlvae_artree.classification.pictures.pages import explanations_page, tree_svg
from hf_mlvae_artree.classification.pictures.terminal import tree_text
from hf_mlvae_artree.classification.pictures.tree_view import BASE_DECIDES, NO_FACTOR, TreeView, rival_column
from hf_mlvae_artree.configuration.names import SINGLE
from hf_mlvae_artree.data.labels import Labels
from hf_mlvae_artree.text.display import direction

LABELS = Labels(SINGLE, ("<b>", "no", "third"))
RANKED = {
    "label": "<b>",
    "score": 0.9,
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


def view_of(values, text="<script> & [bold] x\x1b end", **options):
    words = list(re.finditer(r"[^ ]+", text))
    explanation = Explanation(values, words=[word[0] for word in words], offsets=[word.span() for word in words])
    explanation.labels, explanation.texts = LABELS, [text]
    return TreeView(explanation, LABELS, **options)


def page_of(view):
    return explanations_page([("Text 1", view)])


def pictures(view):
    return tree_text(view).plain, " ".join(ElementTree.fromstring(tree_svg(view)).itertext()), page_of(view)


def typed_texts(page):
    return [html.unescape(re.sub("<.*?>", "", part)) for part in re.findall(r'(?s)"words typed".*?>(.*?)</p>', page)]


def test_a_ranking_shows_predictions_but_none_for_a_word_alone():
    assert tree_text(view_of(RANKED)).plain.splitlines() == [
        "<b> 0.90  darker words rank higher",
        "<script> & [bold] x\ufffd end",
        "┌─ <script>  no 0.60",
        "│  └─ &",
        "[bold]       <b> 0.90",
        "│  ┌─ x\ufffd",
        "└─ end       <b> 0.80",
    ]


def test_shares_are_set_against_the_runner_up_or_a_chosen_label():
    assert tree_text(view_of(VOTED)).plain.splitlines() == [
        "<b> 0.90  + <b>  − no",
        "<script> & [bold] x\ufffd end",
        "┌─ <script>     0.00",
        "│  └─ &         0.00",
        "[bold]         +1.00",
        "│  ┌─ x\ufffd       +1.00",
        "└─ ×-0.50 end  -2.00",
        "(base)         +0.25",
    ]
    view = view_of(VOTED, against=rival_column(LABELS, "THIRD", True))
    assert view.as_json() == {"against": "third", "contrast": [0, 0, 0.5, 5, -1]}
    for explanation, against, message in [(VOTED, "none", "no label 'none'"), (RANKED, "no", "needs a vote-tree")]:
        with pytest.raises(ValueError, match=message):
            rival_column(LABELS, against, "shares" in explanation)


@pytest.mark.parametrize("values", [RANKED, VOTED])
def test_the_texts_stay_text(values):
    _, drawn, page = pictures(view_of(values))
    assert "<script> & [bold] x\ufffd end" in drawn
    assert "<script" not in page and "<b> 0" not in page and "\x1b" not in page


def test_without_factors_there_is_no_tree():
    view = view_of(VOTED | {"factors": [[1, 1]] * 5})
    assert tree_text(view).plain.endswith(NO_FACTOR)
    assert "<path" not in tree_svg(view) and "<svg" not in page_of(view)


def test_where_the_base_decides_no_word_is_listed_and_each_picture_says_so():
    def view(label, *shares):
        values = {"label": label, "base": [2, 0, 0], "factors": [[1, 1]] * 5}
        return view_of(VOTED | values | {"shares": [np.roll([share, 0, 0], label == "no") for share in shares]}, text)

    text = "income was 152 . superb"
    noise, spoken = view("<b>", 0.2, 0, 0.3, 0.25, 0), view("<b>", 0.2, 0, 0.3, 0.25, 1.5)
    assert top_words(noise.explanation) == []
    assert noise.as_json()["base_decides"]
    assert all(BASE_DECIDES[:25] in picture for picture in pictures(noise))
    assert [word.phrase for word in top_words(spoken.explanation)] == ["superb"]
    assert "base_decides" not in spoken.as_json()
    # A label that the base is against was won by its words, however small, but for those that add next to nothing.
    won = view("no", 0.7, 0.05, 0.6, 0.1, 0.8)
    assert [word.phrase for word in top_words(won.explanation, 5)] == ["superb", "income", "152"]


@pytest.mark.parametrize("repeats", [1, 30])
def test_a_page_shows_the_text_exactly_as_it_was_typed(repeats):
    text = "  def good():\n\t\treturn  <bad>\u200b\n\n\nجميــل بـ \u00a0 \n" * repeats
    (explanation,) = Classifier.from_pretrained("sentiment-votes").explain(text)
    assert typed_texts(page_of(TreeView(explanation, explanation.labels))) == [text]


@pytest.mark.parametrize("pair", [("A box fell", "It  rained"), ("A", "   box"), ("", "box"), ("box", "")])
def test_each_text_of_a_pair_is_shown_with_its_own_words(make_artree, tokenizer, pair):
    (explanation,) = Classifier(TorchModel(make_artree(sentence_pairs=True), tokenizer)).explain([pair])
    view = TreeView(explanation, explanation.labels)
    assert [len(field.text.offsets) for field in view.fields] == [len(text.split()) for text in pair]
    assert typed_texts(page_of(view)) == list(pair)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("@user @other مرحبا http", "rtl"),
        ("RT @user: שלום", "rtl"),
        ("مرحبا is how they say hello", "ltr"),
        ("123 🙂", "ltr"),
    ],
)
def test_a_text_runs_in_the_direction_of_most_of_its_words(text, expected):
    assert direction(text) == expected


@pytest.mark.parametrize("count", [40, 1500])
def test_repeats_that_add_up_to_the_largest_cause_are_shown_first(count):
    values = {
        "parents": [-1 if word % 60 == 0 else word - 1 for word in range(count + 2)],
        "shares": [[0, 0, -9], [0.5, 0, 0], *[[16 / count, 0, 0]] * count],
        "factors": [[1, 0.9], *[[1, 1]] * (count + 1)],
    }
    view = view_of(VOTED | values, "not crash" + " =" * count, most_words=1)
    assert view.totals[0] == (f"= ({count:,} times)", pytest.approx(16))
    assert sum(total.weight for total in view.totals) == pytest.approx(16.75)
    assert all("+16.00" in picture for picture in pictures(view))
    assert len(tree_text(view).plain.splitlines()) < 60


def random_tree(words, chance, parent=-1):
    if not words:
        return []
    root = chance.integers(len(words))
    return [
        *random_tree(words[:root], chance, words[root]),
        parent,
        *random_tree(words[root + 1 :], chance, words[root]),
    ]


@given(st.integers(1, 80), st.integers(0, 999))
def test_a_folded_tree_loses_no_share_and_fits_a_phone(count, seed):
    chance = np.random.default_rng(seed)
    values = {
        "parents": random_tree(range(count), chance),
        "shares": (chance.normal(size=(count, 3)) ** 3).tolist(),
        "factors": chance.choice([1, 1, 1, 1, 1, -0.5], (count, 2)).tolist(),
    }
    view = view_of(VOTED | values, " ".join("w" * length for length in chance.integers(1, 60, count)))
    rows = view.tree
    assert not rows or sum(float(row.caption) for row in rows) == pytest.approx(sum(view.weights), abs=0.005 * count)
    assert not rows or max(rows, key=lambda row: abs(row.shade)).parent is not None
    sides = [(row.parent, at < row.parent) for at, row in enumerate(rows) if row.parent not in (None, -1)]
    assert len(sides) == len(set(sides))  # it is still a binary tree
    for text in ElementTree.fromstring(tree_svg(view)).findall(".//{*}text"):
        if "text-anchor" not in text.attrib:
            assert float(text.get("x", 0)) + 7.83 * len("".join(text.itertext()).rstrip()) <= 341
