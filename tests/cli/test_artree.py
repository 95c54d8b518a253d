import json
import subprocess
import sys

import pytest

from hf_mlvae_artree.classification.predictor import Predictor

VOTES = ["-m", "sentiment-votes"]


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_predict_gives_each_row_back_untouched(run, jsonl):
    rows = [{"id": "007", "Text": "Wonderful.", "on": "2020-01-02"}, {"Text": ""}, {"Text": "Dull.", "tags": [1, "a"]}]
    results = lines(run("artree", "predict", jsonl(rows), *VOTES))
    assert [result["input"] for result in results] == rows
    assert [result["label"] for result in results] == ["positive", None, "negative"]
    assert results.pop(1) == {"label": None, "score": None, "probabilities": None, "input": {"Text": ""}}
    assert all(result["score"] == max(result["probabilities"].values()) for result in results)


def test_explain_draws_and_prints(run, jsonl, tmp_path):
    printed = run("artree", "explain", "A wonderful film.", " ")
    assert "wonderful  " in printed.stdout and "No label" in printed.stdout
    assert "the sentiment-votes starter" in printed.stderr
    results = lines(run("artree", "explain", "--json", "Good fun", "Bad", "-o", tmp_path / "trees.html"))
    assert [result["words"] for result in results] == [["Good", "fun"], ["Bad"]]
    assert (tmp_path / "trees.html").read_text(encoding="utf-8").count(">Text ") == 2
    run("artree", "explain", "--data", jsonl([{"text": "Good fun"}]), *VOTES, "-o", tmp_path / "tree.svg")
    assert ">fun</text>" in (tmp_path / "tree.svg").read_text(encoding="utf-8")


def test_evaluate_audits_the_explanations(run, jsonl):
    data = jsonl([{"text": "It is a wonderful film", "label": "positive"}, {"text": "It is dull", "label": "Negative"}])
    table = run("artree", "evaluate", data, "-m", "sentiment", "--faithfulness", "--root-words", 3).stdout
    rows = [line.split() for line in table.splitlines()]
    for row in (["accuracy", "1.0000"], ["negative", "1", "0"], ["positive", "wonderful"], ["negative", "dull"]):
        assert row in rows
    assert "--unsure-below" in table and [row[-1] for row in rows if row[:1] == ["99%"]] == ["1.0000"]
    assert all(method in table for method in ("tree", "random", "tf-idf", "gradient x input", "leave-one-out"))


def test_evaluate_needs_names_for_numbers_and_counts_what_it_skips(run, jsonl):
    pairs = [("Wonderful.", 0), ("Dull.", 1), ("Fine.", None), ("Good.", ""), (" ", 0)]
    command = ["artree", "evaluate", jsonl({"text": text, "label": label} for text, label in pairs), *VOTES, "--json"]
    assert "--label-names" in run(*command, fails=True).stderr
    result = run(*command, "--label-names", "positive,negative")
    assert lines(result)[0].items() >= {"texts": 2, "unlabelled": 2, "empty": 1, "accuracy": 1}.items()
    assert "skipped 2 rows with no label" in result.stderr


@pytest.mark.parametrize(
    "command", ["predict -o a.csv", "explain -o a.svg --data", "evaluate -o a.html", "evaluate --mistakes a.csv"]
)
def test_no_file_is_replaced_unasked(run, jsonl, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (output := tmp_path / command.split()[2]).write_text("mine")
    arguments = ["artree", *command.split(), jsonl([{"text": "Dull.", "label": "positive"}]), *VOTES]
    assert "--overwrite" in run(*arguments, fails=True).stderr
    assert output.read_text() == "mine"
    run(*arguments, "--overwrite")
    assert "Dull" in output.read_text(encoding="utf-8")

    output.unlink()
    explain = Predictor.explain
    monkeypatch.setattr(
        Predictor, "explain", lambda *args, **kwargs: output.write_text("new") and explain(*args, **kwargs)
    )
    assert "appeared" in run(*arguments, fails=True).stderr
    assert output.read_text() == "new"


def test_a_vote_tree_is_served_without_the_heavy_libraries(jsonl, tmp_path):
    data = str(jsonl([{"text": "Not dull.", "label": "negative"}, {"text": "Fine.", "label": "positive"}]))
    commands = [
        ["predict", data, "-o", "labelled.csv"],
        ["explain", "Not bad."],
        ["explain", "Not bad.", "-o", "tree.svg"],
        ["evaluate", data, "-o", "report.html", "--mistakes", "wrong.jsonl", "--baseline", "sentiment-votes"],
    ]
    script = f"""
import sys
from hf_mlvae_artree.cli.artree import artree
for command in {commands!r}:
    artree([*command, *{VOTES!r}], standalone_mode=False)
sys.exit(" ".join(sys.modules.keys() & {{"torch", "transformers", "datasets", "evaluate", "pandas", "pyarrow"}}) or 0)
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert {path.suffix for path in tmp_path.iterdir()} == {".csv", ".svg", ".html", ".jsonl"}


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("evaluate data.jsonl -m sentiment-votes", "line 1: the label"),
        ("predict data.jsonl -m abstracts", "of type 'mlvae'"),
        ("predict data.jsonl -m ./nothing", "There is no model"),
        ("predict data.jsonl -m sentiment-votes --pair-column label", "not pairs"),
        *((f"{command} data.jsonl", "with -m") for command in ("predict", "evaluate", "explain --data")),
        ("predict data.jsonl -m sentiment-votes --text-column text,label", "reads one text column"),
        ("predict data.jsonl -m sentiment-votes --threshold 0.3", "among several labels"),
        ("predict data.jsonl -m sentiment-votes --reject 5", "--reject"),
        ("explain a b -o tree.svg", "holds one text"),
        ("explain", "either TEXTS or --data"),
    ],
)
def test_a_mistake_gets_one_message(run, jsonl, rows, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    jsonl(rows)
    result = run("artree", *arguments.split(), fails=True)
    assert message in result.stderr.partition("Error: ")[2]
    assert not result.stdout
