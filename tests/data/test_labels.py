import pandas as pd
import pytest

from hf_mlvae_artree import load_corpus
from hf_mlvae_artree.configuration.names import MULTI, SINGLE
from hf_mlvae_artree.data.labels import Labels
from hf_mlvae_artree.data.source import Source


def table(labels):
    return pd.DataFrame({"text": "t", "label": pd.Series(labels, dtype=object)})


@pytest.mark.parametrize(
    "labels, task, names, encoded",
    [
        (["2.10", "2.1", "1", "1.0"], "single-label", ("1", "2.1", "2.10"), [2, 1, 0, 0]),
        (["07", "7", "1000", "1e3"], None, ("07", "7", "1000", "1e3"), [0, 1, 2, 3]),
        (["9" * 19 + "1", "9" * 19 + "2"], None, ("9" * 19 + "1", "9" * 19 + "2"), [0, 1]),
        (["2.1", "2.2", "2.2.1"], None, ("2.1", "2.2", "2.2.1"), [0, 1, 2]),
        (["EU", "NA"], None, ("EU", "NA"), [0, 1]),
        (["1", "NA"], "single-label", ("1", "NA"), [0, 1]),
        (["[spam]", "Home, garden"], None, ("[spam]", "Home, garden"), [0, 1]),
        (["2,5", "3", "-0,125"], "regression", ("value",), [2.5, 3, -0.125]),
        (['["a, b", "caf\\u00e9"]', "['a, b']", "[]"], None, ("a, b", "café"), [[1, 1], [1, 0], [0, 0]]),
        (["['x' 'y']", "('y',)", "{'x'}"], None, ("x", "y"), [[1, 1], [0, 1], [1, 0]]),
        (["[x]", "[x, y]"], None, ("x", "y"), [[1, 0], [1, 1]]),
        ([[1, 0], [0, 1]], None, ("0", "1"), [[1, 0], [0, 1]]),
        (["[0. 0. 1.]", "[1. 0. 1.]"], None, ("0", "1", "2"), [[0, 0, 1], [1, 0, 1]]),
        ([[False, True], [True, False]], "single-label", ("0", "1"), [1, 0]),
        ([[0, 1], [1], [0]], None, ("0", "1"), [[1, 1], [0, 1], [1, 0]]),
        ([[0, 1], [1, 2]], None, ("0", "1", "2"), [[1, 1, 0], [0, 1, 1]]),
    ],
)
def test_labels_are_read_as_they_were_meant(labels, task, names, encoded):
    rows = list(Source(table(labels)).rows("train"))
    found = Labels.find(rows, task)
    assert (found.names, list(map(found.encode, rows))) == (names, encoded)


@pytest.mark.parametrize(
    "labels, task, message",
    [
        (["5", "3", "N/A"], None, "row 3: the label is 'N/A'.*--task single-label"),
        (["0.5", "1.5", "unsure"], None, "row 3: the label is 'unsure'"),
        ([0.5, float("nan")], None, "row 2 has no label"),
        (["3", "2,5"], None, "row 2: the label '2,5' holds a comma.*--task regression"),
        (["1,250"], "regression", "decimals or thousands"),
        (["a", "b", "a|b"], None, "row 3.*--task multi-label"),
        ([[0, 0, 1], [0, 1]], None, "row 2: the label is not a list of 3"),
        ([[0.2, 0.8]], None, "holds 0.2"),
    ],
)
def test_doubtful_labels_are_refused_with_the_row(labels, task, message):
    with pytest.raises(ValueError, match=message):
        load_corpus(table(labels), task=task)


def test_codes_that_are_one_number_get_a_warning(read, caplog):
    assert read(table(["2.5", "2.50"])) == [("t", 2.5)] * 2
    assert "'2.5' and '2.50' are read as one number" in caplog.text


def test_each_label_may_have_its_own_column(write, read):
    path = write("a.csv", "text,Sour,Hot,note\nsoup,0,1.0,2\ntea,TRUE,yes,\nice,0,0,\n")
    assert read(path, label_column="hot, sour") == [("soup", [1, 0]), ("tea", [1, 1]), ("ice", [0, 0])]
    assert Labels.find(Source(path, label_column="hot,sour").rows("train")) == Labels(MULTI, ("Hot", "Sour"))
    with pytest.raises(ValueError, match="line 2: 'note' is '2'"):
        load_corpus(path, label_column="hot,note")
    with pytest.raises(ValueError, match="no column 'cold'"):
        load_corpus(path, label_column="hot,cold")


@pytest.mark.parametrize("early", [{}, {"label": None}])
def test_labels_that_start_late_are_not_dropped(jsonl, early):
    with pytest.raises(ValueError, match="line 1 has no label"):
        load_corpus(jsonl([{"text": "a"} | early] * 500 + [{"text": "b", "label": "x"}]))


def test_numbers_from_zero_stand_for_a_models_named_labels(caplog):
    rows = list(Source(table([1, "0", 2])).rows("train"))
    named = Labels(SINGLE, ("sad", "glad"))
    assert list(map(named.encode, rows[:2])) == [1, 0]
    assert caplog.text.count("stand for 'sad' and 'glad'") == 1
    with pytest.raises(ValueError, match="'2' was not seen"):
        named.encode(rows[2])
    with pytest.raises(ValueError, match="'0' was not seen"):
        Labels(SINGLE, ("1", "2")).encode(rows[1])
