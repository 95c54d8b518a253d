import datasets
import numpy as np
import pandas as pd
import pytest

from hf_mlvae_artree import load_corpus
from hf_mlvae_artree.configuration.names import MULTI, REGRESSION, SINGLE
from hf_mlvae_artree.data.frames import RowList
from hf_mlvae_artree.data.labels import Labels
from hf_mlvae_artree.data.rows import Declared
from hf_mlvae_artree.data.source import Source

NAMES = ["warm", "unused", "cold"]
CLASSES = datasets.Dataset.from_dict({"text": [*"abc"], "label": [2, 0, -1]}).cast_column(
    "label", datasets.ClassLabel(names=NAMES)
)


def test_a_class_label_keeps_its_ids(tmp_path):
    CLASSES.to_parquet(tmp_path / "a.parquet")
    for data in (CLASSES, CLASSES.with_format("numpy"), CLASSES.to_iterable_dataset(), tmp_path / "a.parquet"):
        train = load_corpus(data)["train"]
        assert (train.features["label"].names, train["label"][:]) == (NAMES, [2, 0])


@pytest.mark.parametrize("names, expected", [(("cold", "warm"), 0), (("LABEL_0", "LABEL_1", "LABEL_2"), 2)])
def test_a_class_label_meets_a_models_labels_by_name_or_else_by_number(names, expected):
    assert Labels(SINGLE, names).encode(next(Source(CLASSES).rows("train"))) == expected


def test_a_dataset_dict_gives_its_splits():
    assert list(load_corpus(datasets.DatasetDict(train=CLASSES, dev=CLASSES))) == ["train", "validation"]


def test_a_frame_may_have_gaps_arrays_and_an_index(read):
    frame = pd.DataFrame(
        {"Review": ["a", np.nan, "c"], "labels": [np.array(["x", "y"]), [], ("y",)], "condition": "new"},
        index=pd.Index([7, 8, 9], name="id"),
    )
    assert read(frame) == [("a", [1, 1]), ("c", [0, 1])]
    first = next(Source(frame).rows("train"))
    assert (first.values, first.texts) == (
        {"id": 7, "Review": "a", "labels": ["x", "y"], "condition": "new"},
        {"text": "a"},
    )


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(
    "labels, task, expected",
    [
        (["y", "x"], None, Labels(SINGLE, ("x", "y"))),
        ([["y"], ["x", "y"]], None, Labels(MULTI, ("x", "y"))),
        ([1, 5], "regression", Labels(REGRESSION, ("value",))),
    ],
)
def test_a_loaded_corpus_can_be_read_again(labels, task, expected, streaming):
    frame = pd.DataFrame({"text": [*"ab"], "reply": [*"cd"], "title": [*"ef"], "label": labels})
    corpus = load_corpus(frame, pair_column="reply", condition_column="title", task=task, streaming=streaming)
    assert list(load_corpus(corpus)["train"]) == list(corpus["train"])
    assert Labels.find(Source(corpus).rows("train")) == expected


def test_rows_may_be_a_list_of_dicts_with_declared_labels(read):
    rows = [{"text": "a", "label": 2}, {"text": "b", "label": "warm"}]
    source = Source(RowList(rows, {"label": Declared(SINGLE, tuple(NAMES))}))
    assert [(row.number, row.label) for row in source.rows("train")] == [(0, "cold"), (1, "warm")]
    assert read(rows[1:]) == [("b", "warm")]


def test_other_objects_are_refused():
    with pytest.raises(TypeError, match="is a list, but must be a path"):
        load_corpus(["a text"])
