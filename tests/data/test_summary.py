import logging

import pandas as pd
import pytest

from hf_mlvae_artree.data.labels import Labels
from hf_mlvae_artree.data.source import Source
from hf_mlvae_artree.data.summary import describe
from hf_mlvae_artree.training.splits import load_splits


def described(labels):
    source = Source(pd.DataFrame({"text": "t", "label": labels}))
    return describe(source, Labels.find(source.rows("train")))


@pytest.mark.parametrize("streaming", [False, True])
def test_training_says_what_it_read(write, tmp_path, caplog, streaming):
    write("train.csv", "Review,Mood\n" + "".join(f"t{n},{'sad' if n % 3 else 'glad'}\n" for n in range(6)))
    write("dev.csv", "Review,Mood\na,sad\nb,sad\n")
    write("test.csv", "Review\na\n")
    source = Source(tmp_path, label_column="mood", streaming=streaming)
    with caplog.at_level(logging.INFO, "hf_mlvae_artree"):
        load_splits(source, Labels.find(source.rows("train")), seed=0)
    assert "\n".join(caplog.messages).splitlines() == [
        f"Data:    {tmp_path}",
        "Columns: text from 'Review', label from 'Mood'",
        "Task:    single-label",
        "Rows:    train 6, validation 2, test 1",
        "Labels:  2 in all: 'sad' 4, 'glad' 2",
    ]


def test_each_task_has_its_counts():
    assert described([["a", "b"], ["b"]]).endswith("2 in all: 'b' 2, 'a' 1")
    assert described([0.5, 4.0]).endswith("numbers from 0.5 to 4")


def test_a_column_of_ids_gets_a_warning_and_a_short_summary(caplog):
    assert all(f"'c{n}' 2" in described([f"c{n}" for n in range(77)] * 2) for n in (0, 40, 76))
    assert not caplog.text
    summary = described(range(5000))
    assert "5,000 in all" in summary and "4,980 more" in summary and len(summary.splitlines()) < 10
    assert "Nearly every row has its own label" in caplog.text
