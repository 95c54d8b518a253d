import csv
import json

import pytest

from hf_mlvae_artree import LatentSpace

SMALL = [f"--set={name}_size=8" for name in ("embedding", "hidden", "plan", "encoder", "latent")]


def lines(result):
    return list(map(json.loads, result.stdout.splitlines()))


def test_texts_written_by_label_are_of_that_label_and_train_a_classifier(run, rows, labelled_writer, tmp_path):
    run("mlvae", "generate", "-m", labelled_writer, "-n", 40, "--seed", 0, "-o", tmp_path / "new.csv")
    written = list(csv.DictReader((tmp_path / "new.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert sorted(row["label"] for row in written) == ["complaint"] * 20 + ["praise"] * 20
    label_of = {tuple(row["text"].split()[-3:]): row["label"] for row in rows}
    assert sum(label_of.get(tuple(row["text"].split()[-3:])) == row["label"] for row in written) >= 25
    run("artree", "train", tmp_path / "new.csv", "-o", tmp_path / "classifier", "--max-steps", 1)


def test_copies_of_real_texts_are_replaced(run, jsonl, labelled_writer):
    command = ["mlvae", "generate", "-m", labelled_writer, "-n", 5, "--seed", 0, "--label", "Praise", "--json"]
    first = lines(run(*command))
    novel = lines(run(*command, "--novel-against", jsonl(first)))
    assert [row["label"] for row in novel] == ["praise"] * 5
    assert not {row["text"] for row in first} & {row["text"] for row in novel}


def test_texts_that_are_always_copies_are_an_error_once_the_others_are_written(run, jsonl, labelled_writer, tmp_path):
    command = ["mlvae", "generate", "-m", labelled_writer, "--temperature", 0, "--sentences", 1]
    real = jsonl(lines(run(*command, "-n", 400, "--seed", 0, "--json")))
    output = tmp_path / "new.jsonl"
    failed = run(*command, "-n", 400, "--seed", 0, "--novel-against", real, "-o", output, fails=True)
    assert f"{400 - len(output.read_text().splitlines())} of the 400 texts are missing" in failed.stderr


def test_a_model_without_labels_names_the_flag(run):
    assert "--by-label" in run("mlvae", "generate", "--label", "praise", fails=True).stderr


def test_a_prompt_counts_among_the_sentences(run):
    (row,) = lines(run("mlvae", "generate", "--prompt", "We study stars. They", "--sentences", 3, "--seed=0", "--json"))
    assert row["text"].startswith("We study stars. They")
    assert LatentSpace.from_pretrained("abstracts").tokenizer(row["text"])["input_ids"].count(3) == 3


@pytest.mark.parametrize(
    "label, reason", [(lambda _: None, "no text"), (lambda n: f"id{n}", "ids"), (lambda n: n % 3 + 0.5, "fractions")]
)
def test_labels_that_cannot_serve_are_passed_over_unless_they_are_needed(run, jsonl, rows, tmp_path, label, reason):
    data = jsonl({"text": row["text"], "label": label(n)} for n, row in enumerate(rows[:30]))
    command = ["mlvae", "train", data, "--max-steps", 1, *SMALL]
    assert reason in run(*command, "-o", tmp_path / "plain").stderr
    assert LatentSpace.from_pretrained(tmp_path / "plain").model.config.attributes == {}
    assert reason in run(*command, "-o", tmp_path / "labelled", "--by-label", fails=True).stderr
