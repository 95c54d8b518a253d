"""Texts that try every rule of the tokenizers and of the trees."""

from hypothesis import strategies as st

from hf_mlvae_artree.configuration.votes import VoteConstants
from hf_mlvae_artree.text.parent_lists import spans

PIECES = [
    "the",
    "Driver",
    "wasn't",
    "parcel",
    "naïve",
    "zzz",
    "3.5",
    "Mr.",
    ".",
    "?!",
    ",",
    "🙂",
    "好",
    "[PAD]",
    "\x1e",
    "\x1f",
]
_part = st.tuples(
    st.sampled_from(PIECES) | st.text(max_size=3), st.sampled_from([" ", " ", "", "\n\n", "\n- ", "\xa0"])
)
TEXT = st.lists(_part.map("".join), max_size=12).map("".join)
TEXTS = st.lists(TEXT, min_size=1, max_size=4)
LONG = " ".join(f"{PIECES[at % 6]}{at % 7}" for at in range(150))
# Every part of the formula at once, for the tokenizer `word_pieces`.
FULL = VoteConstants.new(4)._replace(separators=(2, 5), field_weights=(1.5, 0.5), has_grammar=True).as_setting()
TASKS = {
    "classes": {"num_labels": 3},
    "several": {"num_labels": 3, "problem_type": "multi_label_classification"},
    "number": {"num_labels": 1, "label_mean": 50.0, "label_std": 3.0},
}


def assert_same_tree(found, expected, scores):
    """Rounding may order two equal scores either way. Any other pair of words must stand as the scores say."""
    below, wanted = spans(list(found)), spans(list(expected))
    for word, span in enumerate(below):
        assert max(scores[other] for other in span) <= scores[word] + 1e-5
        assert all(found[other] in span for other in span if other != word)
    assert [span for span, parent in zip(below, found, strict=True) if parent == -1] == [
        span for span, parent in zip(wanted, expected, strict=True) if parent == -1
    ]
