import json
import logging
import os
import signal
import subprocess
import sys

import datasets
import pytest
import torch
import transformers
from safetensors.torch import load_file
from transformers import AutoConfig, AutoTokenizer, Trainer

from hf_mlvae_artree import starter, train_artree

SMALL = ["--set=embedding_size=16", "--set=hidden_size=16", "--set=learning_rate=0.02"]


def weights(folder):
    return load_file(f"{folder}/model.safetensors")


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    "options",
    [[], ["--streaming", "--balanced", "--set=use_factors=true"], ["--balanced", "--policy", "reinforce-macro"]],
)
def test_train_then_evaluate(run, jsonl, rows, tmp_path, options):
    data, model = jsonl(rows), tmp_path / "model"
    trained = run("artree", "train", data, "-o", model, "--epochs", 2, *SMALL, *options)
    assert "Encoder: " + ("ar-tree, for --policy" if "--policy" in options else "vote-tree") in trained.stderr
    assert "validation: loss" in trained.stderr
    assert [line.split()[0] for line in trained.stdout.splitlines()] == ["loss", "accuracy", "f1", "majority_accuracy"]
    assert "artree train" in (model / "README.md").read_text()
    assert not list(model.glob(".*"))
    (figures,) = lines(run("artree", "evaluate", data, "-m", model, "--json"))
    assert figures["accuracy"] > 0.95
    assert sum(map(sum, figures["confusion_matrix"])) == 400


@pytest.mark.parametrize("encoder", [[], ["--encoder", "ar-tree"]])
@pytest.mark.parametrize(
    "relabel, expected",
    [
        (lambda praise: {"label": 4.5 if praise else 1.5}, lambda line, row: abs(line["label"] - row["label"]) < 1),
        (lambda praise: {"label": 900.5 + 300 * praise}, lambda line, row: abs(line["label"] - row["label"]) < 100),
        (lambda praise: {"label": ["a", "b"] if praise else ["c"]}, lambda line, row: line["labels"] == row["label"]),
        (
            lambda praise: {"label": 10 * praise, "other": "So?"},
            lambda line, row: str(line["label"]) == str(row["label"]),
        ),
    ],
    ids=["regression", "large-numbers", "multi-label", "pairs"],
)
def test_other_tasks_train_and_predict(run, jsonl, rows, tmp_path, relabel, expected, encoder):
    rows = [row | relabel(row["label"] == "praise") for row in rows]
    data, columns = jsonl(rows), ["--pair-column", "other"] if "other" in rows[0] else []
    encoder = encoder or (["--encoder", "cnn"] if columns else [])
    run("artree", "train", data, "-o", tmp_path / "model", "--epochs", 4, *SMALL, *columns, *encoder)
    results = lines(run("artree", "predict", data, "-m", tmp_path / "model", *columns))
    assert sum(expected(line, row) for line, row in zip(results, rows, strict=True)) > 380


def test_the_labels_units_stay_with_their_head(run, jsonl, rows, tmp_path):
    def trained(name, start, label):
        data = jsonl(row | {"label": label(index)} for index, row in enumerate(rows))
        run("artree", "train", data, "-o", tmp_path / name, "-m", start, "--max-steps", 1)
        config = AutoConfig.from_pretrained(tmp_path / name)
        return config.label_mean, config.label_std

    units = trained("prices", "sentiment", lambda index: 99.5 + 200 * (index % 2))
    assert units == pytest.approx((199.5, 100), rel=0.05)
    assert trained("more", tmp_path / "prices", lambda index: index + 0.5) == units
    assert trained("classes", tmp_path / "prices", lambda index: "ab"[index % 2]) == (0, 1)


def test_fine_tuning_keeps_the_tokenizer_and_changes_the_head_only_for_new_labels(run, jsonl, rows, tmp_path):
    names = {"complaint": "Negative", "praise": "positive"}
    options = ["-m", "sentiment", "--max-steps", 1, "--set", "learning_rate=1e-9", "--set", "calibrate=false"]
    run("artree", "train", jsonl(rows), "-o", tmp_path / "new", *options)
    run(
        "artree",
        "train",
        jsonl(row | {"label": names[row["label"]]} for row in rows),
        "-o",
        tmp_path / "same",
        *options,
    )
    start = weights(starter("sentiment"))
    for name, keeps_head in (("new", False), ("same", True)):
        close = {
            key: torch.allclose(value, start[key].float(), atol=1e-6) for key, value in weights(tmp_path / name).items()
        }
        assert (close["model.embed_tokens.weight"], close["head.hidden.weight"]) == (True, keeps_head)
    assert AutoConfig.from_pretrained(tmp_path / "new").label2id == {"complaint": 0, "praise": 1}
    assert (
        AutoTokenizer.from_pretrained(tmp_path / "new").vocab
        == AutoTokenizer.from_pretrained(starter("sentiment")).vocab
    )


@pytest.mark.parametrize("preset", ["paper-sst2", "paper-snli-300d"])
def test_presets_and_frozen_vectors(run, jsonl, rows, tmp_path, preset):
    (tmp_path / "v.txt").write_text("parcel 1 1\nunseen -1 -1\n")
    options = ["--preset", preset, "--embeddings", tmp_path / "v.txt", "--freeze-embeddings", "--max-steps", 2]
    run("artree", "train", jsonl(rows), "-o", tmp_path / "model", *options)
    config, tokenizer = (auto.from_pretrained(tmp_path / "model") for auto in (AutoConfig, AutoTokenizer))
    assert (config.hidden_size, config.tree_policy) == (300, "reinforce-macro")
    table = weights(tmp_path / "model")["model.embed_tokens.weight"][tokenizer("parcel unseen")["input_ids"][1:3], :2]
    torch.testing.assert_close(table, torch.tensor([[1.0, 1], [-1, -1]]) * 300**-0.5)


def test_ctrl_c_saves_a_model_and_resuming_ends_as_an_unbroken_run(run, jsonl, rows, tmp_path, monkeypatch):
    command = [
        "artree",
        "train",
        jsonl(rows),
        "--max-steps=16",
        "--encoder=ar-tree",
        *SMALL,
        "--set=metric_for_best_model=loss",
        "--set=greater_is_better=false",
        "-o",
    ]
    run(*command, tmp_path / "whole")
    step = Trainer.training_step

    def interrupted(trainer, *args, **kwargs):
        if trainer.state.global_step == 6:
            os.kill(os.getpid(), signal.SIGINT)
        return step(trainer, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "training_step", interrupted)
        assert "--resume" in run(*command, tmp_path / "broken", fails=True).stderr
    assert weights(tmp_path / "broken").keys() == weights(tmp_path / "whole").keys()
    assert "unfinished run" in run(*command, tmp_path / "broken", fails=True).stderr
    run(*command, tmp_path / "broken", "--resume")
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"))


def test_a_time_limit_ends_the_run(run, jsonl, rows, tmp_path):
    result = run("artree", "train", jsonl(rows), "-o", tmp_path / "model", "--max-minutes", 1e-9, "--encoder=cnn")
    assert "Saved the model of step 1 " in result.stderr


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("missing.csv -o out", "There is no file or folder missing.csv"),
        ("one.jsonl -o out", "only the label 'a'"),
        ("ids.jsonl -o out", "Nearly every row has its own label"),
        ("data.jsonl -o .", "is not empty"),
        ("data.jsonl -o out --encoder cnn --set learning_rate=1e30 --set max_grad_norm=0", "not finite"),
        ("data.jsonl -o out -m sentiment --set hidden_size=8", "do not fit"),
    ],
)
def test_a_mistake_gets_one_message(run, jsonl, rows, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    jsonl(rows)
    jsonl([{"text": "x", "label": "a"}], "one.jsonl")
    jsonl([row | {"label": f"id-{index}"} for index, row in enumerate(rows)], "ids.jsonl")
    result = run("artree", "train", *arguments.split(), fails=True)
    assert message in result.stderr.partition("Error: ")[2]
    assert not result.stdout


def test_a_missing_column_is_reported_before_torch_loads(jsonl, tmp_path):
    script = """
import sys
from hf_mlvae_artree import train_artree, train_mlvae
for train, column in [(train_artree, None), (train_mlvae, "body"), (train_mlvae, "text,b")]:
    try:
        train(sys.argv[1], sys.argv[2], text_column=column)
    except ValueError as error:
        print(error)
print(sorted({"torch", "transformers", "datasets"} & sys.modules.keys()))
"""
    command = [sys.executable, "-c", script, jsonl([{"text": "a", "b": "c"}]), tmp_path / "model"]
    label, text, fields, imported = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    assert "has no column 'label'" in label and "has no column 'body'" in text and "one column of texts" in fields
    assert imported == "[]"


def test_control_characters_in_names_reach_neither_the_terminal_nor_the_card(run, jsonl, rows, tmp_path):
    name = "a\x1b]0;b\x07\r\x9b"
    data = jsonl([{name: row["text"], "label": row["label"] + name} for row in rows[:30]], f"{name}.jsonl")
    command = ["artree", "train", data, "-o", tmp_path / name, "--text-column", name, "--max-steps=1", *SMALL]
    shown = run(*command).stderr + run(*command, fails=True).stderr + run(*command, name, fails=True).stderr
    saved = (tmp_path / name / "README.md").read_bytes().decode()
    assert "is not empty" in shown and "artree train" in saved
    assert (shown + saved).replace("\n", "").isprintable()


def test_python_trains_in_silence_if_the_logger_is_set_to(jsonl, rows, tmp_path, capfd, caplog):
    datasets.enable_progress_bars()
    transformers.logging.enable_progress_bar()
    with caplog.at_level(logging.ERROR, "hf_mlvae_artree"):
        train_artree(jsonl(rows[:30]), tmp_path / "model", max_steps=1, set={"embedding_size": 8})
    assert capfd.readouterr() == ("", "")
    assert datasets.is_progress_bar_enabled() and transformers.logging.is_progress_bar_enabled()
