import csv
import json
import pickle
import shutil

import numpy as np
import pytest
from transformers import pipeline

from hf_mlvae_artree import Classifier, starter
from hf_mlvae_artree.classification.neural.torch_model import TorchModel
from hf_mlvae_artree.classification.subtrees import subtree_rows
from hf_mlvae_artree.classification.word_trees import WordTree
from tests.classification.strategies import TASKS
from tests.hub_server import Handler
from tests.training.test_loading import with_hub

VOTES = ["-m", "sentiment-votes"]
REVIEWS = [
    {"id": "007", "text": "A wonderful <i>film</i>", "label": "negative"},
    {"id": "8", "text": "It is not good", "label": "negative"},
    {"id": "9", "text": "The film", "label": "positive"},
    {"id": "10", "text": "Moving and funny", "label": "positive"},
]


@pytest.fixture(scope="module")
def votes():
    return Classifier.from_pretrained("sentiment-votes")


@pytest.mark.parametrize("name", ["sentiment", "sentiment-votes"])
def test_it_gives_what_the_pipelines_and_the_command_give(run, jsonl, name):
    classifier, texts = Classifier.from_pretrained(name), [row["text"] for row in REVIEWS]
    piped = pipeline("tree-explanation", model=starter(name))(texts, batch_size=4)
    assert classifier.predict(texts) == [result["label"] for result in piped]
    np.testing.assert_allclose(classifier.predict_proba(texts).max(1), [result["score"] for result in piped], atol=1e-5)
    for found, expected in zip(classifier.explain(iter(texts)), piped, strict=True):
        assert (found.keys(), found["parents"]) == (expected.keys(), expected["parents"])
    data = jsonl(REVIEWS)
    assert classifier.evaluate(data) == json.loads(run("artree", "evaluate", data, "-m", name, "--json").stdout)
    assert classifier.predict_proba([]).shape == (0, 2)


@pytest.mark.parametrize(
    "texts, message",
    [([None], "must be a string"), ([("a", "b")], "not pairs"), ("x" * 2_000_001, "limit")],
    ids=range(3),
)
def test_bad_input_is_named(votes, texts, message):
    with pytest.raises(ValueError, match=message):
        votes.predict(texts)


@pytest.mark.parametrize(
    "text, label", [("not good", "negative"), ("not bad", "positive"), ("Slow, but wonderful.", "positive")]
)
def test_the_starter_follows_turns(votes, text, label):
    assert votes.predict(text) == [label]


@pytest.mark.parametrize("name", ["sentiment", "sentiment-votes"])
def test_an_empty_text_gets_no_label(run, jsonl, tmp_path, name):
    classifier, texts = Classifier.from_pretrained(name), ["", " \n", "\u200b", float("nan"), "Dull."]
    assert classifier.predict(texts) == [result["label"] for result in classifier.explain(texts)]
    assert classifier.predict(texts) == [None, None, None, None, "negative"]
    assert classifier.predict_proba(texts)[:4].tolist() == [[0.5, 0.5]] * 4
    run("artree", "predict", jsonl([{"id": 1, "text": " "}]), "-m", name, "-o", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text(encoding="utf-8-sig").splitlines()[1] == "1, ,,,"


@pytest.mark.parametrize("name", ["sentiment", "sentiment-votes"])
def test_it_is_saved_and_pickled_after_its_folder_is_gone(tmp_path, name):
    shutil.copytree(starter(name), tmp_path / "first/model")
    classifier = Classifier.from_pretrained(tmp_path / "first", subfolder="model")
    shutil.rmtree(tmp_path / "first")
    (tmp_path / "README.md").write_text("mine")
    classifier.save_pretrained(tmp_path)
    texts = ["Not bad [PAD].", "Dull."]
    for copy in (Classifier.from_pretrained(tmp_path), pickle.loads(pickle.dumps(classifier))):
        np.testing.assert_allclose(copy.logits(texts), classifier.logits(texts), rtol=1e-6)
    assert pipeline("text-classification", model=str(tmp_path))("Dull.")[0]["label"] == "negative"
    assert (tmp_path / "README.md").read_text() == "mine"


def test_it_is_pushed_to_a_private_repository(tmp_path):
    script = """
from huggingface_hub import repo_info
from hf_mlvae_artree import Classifier
classifier = Classifier.from_pretrained("sentiment-votes")
classifier.push_to_hub("user/closed", token="hf_test")
classifier.push_to_hub("user/open", private=False, token="hf_test")
print(repo_info("user/closed").private, repo_info("user/open").private)
print(Classifier.from_pretrained("user/open").predict("Dull."))
"""
    assert with_hub(script, Handler, {}, tmp_path) == "True False\n['negative']\n"


@pytest.mark.parametrize("kind, labels", [("bool", [False, True]), ("int", [2, 10])])
def test_labels_come_back_as_they_were_given(run, jsonl, tmp_path, kind, labels):
    path = shutil.copytree(starter("sentiment-votes"), tmp_path / "model") / "config.json"
    changes = {"id2label": dict(enumerate(map(str, labels))), "label2id": None, "label_type": kind}
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    classifier, texts = Classifier.from_pretrained(path.parent), ["Dull.", "Lovely."]
    printed = run("artree", "predict", jsonl({"text": text} for text in texts), "-m", path.parent).stdout
    for found in (classifier.labels, classifier.predict(texts)):
        assert repr(found) == repr(labels)
    for results in (classifier.explain(texts), map(json.loads, printed.splitlines())):
        assert repr([result["label"] for result in results]) == repr(labels)
    assert run("artree", "explain", "Dull.", "-m", path.parent).stdout.startswith(f"{labels[0]} ")


def test_predicting_into_a_table_runs_the_model_once(run, jsonl, votes, tmp_path, monkeypatch):
    monkeypatch.setattr(type(votes.runtime), "outputs", None)
    run("artree", "predict", jsonl(REVIEWS), *VOTES, "-o", tmp_path / "out.csv")
    assert "wonderful" in (tmp_path / "out.csv").read_text(encoding="utf-8").splitlines()[1].partition("positive")[2]


def test_a_neutral_word_shows_as_neutral_and_the_root_as_the_verdict(votes):
    (result,) = votes.explain("The film is wonderful", subtrees=True)
    assert result["subtree_scores"][0] < 0.6
    assert result["subtree_scores"][result["parents"].index(-1)] == pytest.approx(result["score"], abs=1e-5)


def test_predict_writes_the_rows_back_with_new_columns(run, jsonl, tmp_path):
    data = jsonl(REVIEWS)
    run("artree", "predict", data, *VOTES, "-o", tmp_path / "out.csv", "--unsure-below", 0.8)
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert list(rows[0]) == ["id", "text", "label", "predicted_label", "score", "top_words", "unsure"]
    assert [row["id"] for row in rows] == ["007", "8", "9", "10"]
    assert [row["unsure"] for row in rows] == [str(float(row["score"]) < 0.8) for row in rows]
    assert (rows[0]["predicted_label"], rows[2]["unsure"]) == ("positive", "True")
    assert rows[0]["top_words"].startswith("wonderful")
    assert "not good" in rows[1]["top_words"]
    assert "part of the data" in run("artree", "predict", data, *VOTES, "-o", data, fails=True).stderr


def test_evaluate_writes_a_report_and_the_mistakes(run, jsonl, tmp_path):
    outputs = ["-o", tmp_path / "report.html", "--mistakes", tmp_path / "wrong.jsonl"]
    assert "precision" in run("artree", "evaluate", jsonl(REVIEWS), *VOTES, *outputs).stdout
    wrong = list(map(json.loads, (tmp_path / "wrong.jsonl").read_text().splitlines()))
    assert wrong[0]["id"] == "007"
    assert all(row["label"] != row["predicted_label"] for row in wrong)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("<figure") == len(wrong)
    assert "<bdi>wonderful</bdi>" in page.partition('id="rows"')[0]


@pytest.mark.parametrize("encoder", ["vote-tree", "ar-tree"])
@pytest.mark.parametrize("task, label", [("several", ["LABEL_1"]), ("number", 50.5)])
def test_every_command_serves_the_other_tasks(run, jsonl, make_artree, tokenizer, rows, tmp_path, task, label, encoder):
    TorchModel(make_artree(encoder_type=encoder, **TASKS[task]), tokenizer).save_pretrained(tmp_path / "model")
    data, model = jsonl(row | {"label": label} for row in rows[:9]), ["-m", tmp_path / "model"]
    run("artree", "evaluate", data, *model, "-o", tmp_path / "a.html", "--mistakes", tmp_path / "a.xlsx")
    assert "<figure" in (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "driver" in run("artree", "explain", "The driver", *model).stdout
    result = run("artree", "predict", data, *model, "--unsure-below", 0.53, fails=task == "number")
    for line in map(json.loads, result.stdout.splitlines()):
        assert line["unsure"] == any(0.47 < value < 0.53 for value in line["probabilities"].values())
    run("artree", "predict", data, *model, "-o", tmp_path / "a.jsonl")
    written = map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())
    for row, line in zip(
        written, map(json.loads, run("artree", "predict", data, *model).stdout.splitlines()), strict=True
    ):
        assert row.get("score") == pytest.approx(line.get("score"), abs=1e-5)
        assert row["predicted_label"] == (line["labels"] if task == "several" else pytest.approx(line["label"]))


def test_the_subtrees_of_a_chain_cost_a_bounded_number_of_words():
    chain = WordTree([1, *range(10, 4010), 2], [-1, *range(4000), -1], [0.0] * 4000, list(range(-1, 3999)))
    rows = subtree_rows(chain, 0, most_words=32_000)
    assert (rows[0], rows[5], rows[-1]) == (tuple(chain.token_ids), (1, 0, *range(15, 23), 0, 2), (1, 0, 4009, 2))
