import numpy as np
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
        ([10, 2, "2.0", -1], None, ("-1", "2", "10"), [2, 1, 1, 0]),
        ([0.5, 2, "3"], None, ("value",), [0.5, 2, 3]),
        (["caf\u00e9", "cafe\u0301", "cafe"], None, ("cafe", "café"), [1, 1, 0]),
        (["so good", "So\u00a0good.", "so good", "ｓｏ good\u200b", "."], None, (".", "so good"), [1, 1, 1, 1, 0]),
        (["b; a", "[]", "b"], "multi-label", ("a", "b"), [[1, 1], [0, 0], [0, 1]]),
        (["x (a, b)", "x (a, b);y", "y|z"], "multi-label", ("x (a, b)", "y", "z"), [[1, 0, 0], [1, 1, 0], [0, 1, 1]]),
        (["a, b", "a", "b\nc"], "multi-label", ("a", "a, b", "b", "c"), [[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 1]]),
        (["a, b", "a\n"], "multi-label", ("a", "b"), [[1, 1], [1, 0]]),
        (["C##F#", "issue #5"], "multi-label", ("C#", "F#", "issue #5"), [[1, 1, 0], [0, 0, 1]]),
        (["a, b", '{"choices": ["a, b", "c"]}'], None, ("a, b", "c"), [[1, 0], [1, 1]]),
        (["c", {"choices": ["a", "c"]}], None, ("a", "c"), [[0, 1], [1, 1]]),
        ([{"a": 1.0, "b": 0}, "{'a': False, 'b': True}"], "single-label", ("a", "b"), [0, 1]),
        ([["b"], "['a']"], "single-label", ("a", "b"), [1, 0]),
        (["{a,b}", "{b}", "{}"], None, ("a", "b"), [[1, 1], [0, 1], [0, 0]]),
        (["[1, 5]", "[6, 9]"], "single-label", ("[1, 5]", "[6, 9]"), [0, 1]),
        (["(1, 5)", "(6, 9)"], None, ("(1, 5)", "(6, 9)"), [0, 1]),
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
        (range(1001), None, "1,001 labels.*limit is 1,000"),
        (["3", "2,5"], None, "row 2: the label '2,5' holds a comma.*--task regression"),
        (["1,250"], "regression", "decimals or thousands"),
        (["a", "b", "a|b"], None, "row 3.*--task multi-label"),
        ([[0, 0, 1], [0, 1]], None, "row 2: the label is not a list of 3"),
        (["a", "a#b"], None, "row 2.*--task multi-label"),
        (["2.5", "2.50"], None, "'2.5' and '2.50' are one number"),
        ([{"a": 0.7, "b": 0.3}], None, "nested value"),
        (['[{"start": 0, "end": 4, "labels": ["a"]}]'], None, "nested value"),
        (['[{"taxonomy": [["a", "b"]]}]'], "single-label", "nested value"),
        ([[[0, 4, "a"]]], None, "nested value"),
        (["a", '{"choices": ["a", "b"]}'], "single-label", "row 2: the label is a list of 2"),
        ([[0.2, 0.8]], None, "holds 0.2"),
    ],
)
def test_doubtful_labels_are_refused_with_the_row(labels, task, message):
    with pytest.raises(ValueError, match=message):
        load_corpus(table(labels), task=task)


def test_each_label_may_have_its_own_column(write, read):
    path = write("a.csv", "text,Sour,Hot,note\nsoup,0,1.0,2\ntea,TRUE,yes,\nice,0,0,\n")
    assert read(path, label_column="hot, sour") == [("soup", [1, 0]), ("tea", [1, 1]), ("ice", [0, 0])]
    assert Labels.find(Source(path, label_column="hot,sour").rows("train")) == Labels(MULTI, ("Hot", "Sour"))
    with pytest.raises(ValueError, match="line 2: 'note' is '2'"):
        load_corpus(path, label_column="hot,note")
    with pytest.raises(ValueError, match="no column 'cold'"):
        load_corpus(path, label_column="hot,cold")


def encoded(data, labels=None, **options):
    rows = list(Source(data, **options).rows("train"))
    return list(map((labels or Labels.find(rows)).encode_or_none, rows))


@pytest.mark.parametrize("early", [{}, {"label": None}, {"label": " "}])
def test_rows_without_a_label_are_passed_over(jsonl, early):
    path = jsonl([{"text": "a"} | early] * 500 + [{"text": "b", "label": ["x"]}, {"text": "c", "label": []}])
    assert encoded(path) == [None] * 500 + [[1], [0]]


@pytest.mark.parametrize(
    "labels, problem_type, expected",
    [
        ([1, "0", None], SINGLE, [0, 1, None]),
        ([True, "FALSE"], SINGLE, [0, 1]),
        ([[1], [0, 1], []], MULTI, [[1, 0], [1, 1], [0, 0]]),
        ([[1, 0], [1, 1]], MULTI, [[0, 1], [1, 1]]),
        (["1", "0;1"], MULTI, [[1, 0], [1, 1]]),
    ],
)
def test_numbers_meet_a_models_names_only_by_label_names(labels, problem_type, expected):
    model = Labels(problem_type, ("glad", "sad"))
    with pytest.raises(ValueError, match=r"'glad' and 'sad'.*--label-names"):
        encoded(table(labels), model)
    assert encoded(table(labels), model, label_names="sad, glad") == expected


def test_a_row_is_lacking_only_if_none_of_its_labels_is_known():
    rows = Source(table([["glad", "odd"], ["odd"], [], None])).rows("train")
    assert list(map(Labels(MULTI, ("glad", "sad")).lacks, rows)) == [False, True, False, False]


def test_label_names_must_cover_the_numbers():
    with pytest.raises(ValueError, match="row 2: the label is '2', and --label-names names 0 to 1"):
        encoded(table([1, 2]), label_names=["sad", "glad"])


@pytest.mark.parametrize("names", [("LABEL_0", "LABEL_1"), ("False", "True"), ("0", "1")])
def test_numbers_meet_a_models_numbers(names):
    assert encoded(table([1, 0, True]), Labels(SINGLE, names)) == [1, 0, 1]


@pytest.mark.parametrize(
    "labels, in_memory, from_csv",
    [
        ([True, np.False_], (False, True), (False, True)),
        ([np.int64(2), -1, 3.0, None], (-1, 2, 3), (-1, 2, 3)),
        (["1", "2"], ("1", "2"), (1, 2)),
        (["01", "2"], ("01", "2"), ("01", "2")),
        ([[3], [4, 7]], (3, 4, 7), (3, 4, 7)),
    ],
)
def test_labels_keep_their_type(write, labels, in_memory, from_csv):
    for data, expected in ((table(labels), in_memory), (write("a.csv", table(labels).to_csv()), from_csv)):
        assert repr(Labels.find(Source(data).rows("train")).values) == repr(expected)


def test_a_label_that_prodigys_annotator_turned_down_is_no_label(jsonl):
    path = jsonl({"text": "t", "label": "spam", "_task_hash": 1, "answer": word} for word in ("accept", "reject"))
    assert (encoded(path), encoded(path, label_column="answer")) == ([0, None], [0, 1])
