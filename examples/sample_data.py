"""A small made-up sample of parcel-service feedback, so that the examples need no download."""

import random

from datasets import Dataset, DatasetDict

LABELS = ["complaint", "praise"]

_SUBJECTS = ["the courier", "the driver", "your support team", "the depot", "the help desk", "the night shift"]
_DEEDS = [
    ["lost my parcel", "never rang the bell", "left the box in the rain", "was rude to my neighbour",
     "kept me waiting all day", "crushed the package", "charged me twice", "ignored my messages"],
    ["found my parcel", "arrived early", "carried the box upstairs", "was kind to my neighbour",
     "answered at once", "wrapped everything with care", "refunded me quickly", "kept me informed"],
]  # fmt: skip
_TIMES = ["On Monday", "Yesterday", "Last week", "This morning", "Once again"]


def feedback() -> DatasetDict:
    """480 sentences with the columns "text" and "label", split into "train" and "test"."""
    rows = [
        {"text": f"{time} {subject} {deed}.", "label": label}
        for label, deeds in enumerate(_DEEDS)
        for deed in deeds
        for subject in _SUBJECTS
        for time in _TIMES
    ]
    random.Random(0).shuffle(rows)
    return DatasetDict(train=Dataset.from_list(rows[:400]), test=Dataset.from_list(rows[400:]))
