"""Texts that try every rule of the tokenizers and of the trees."""

from hypothesis import strategies as st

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
]
_part = st.tuples(
    st.sampled_from(PIECES) | st.text(max_size=3), st.sampled_from([" ", " ", "", "\n\n", "\n- ", "\xa0"])
)
TEXT = st.lists(_part.map("".join), max_size=12).map("".join)
TEXTS = st.lists(TEXT, min_size=1, max_size=4)
LONG = " ".join(f"{PIECES[at % 6]}{at % 7}" for at in range(150))
TASKS = {
    "classes": {"num_labels": 3},
    "several": {"num_labels": 3, "problem_type": "multi_label_classification"},
    "number": {"num_labels": 1, "label_mean": 50.0, "label_std": 3.0},
}
