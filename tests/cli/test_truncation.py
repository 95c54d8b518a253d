import csv
import json
import shutil

import pytest
from transformers import AutoTokenizer

from hf_mlvae_artree import starter
from hf_mlvae_artree.text.limits import encode_truncated


@pytest.mark.parametrize(
    "command",
    [
        "artree predict -m sentiment",
        "mlvae embed -m abstracts -o codes.npy",
        "artree train -m sentiment -o model --max-steps 1",
    ],
)
def test_truncated_texts_are_counted_once_over_all_batches(run, jsonl, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    rows = [{"text": str(number), "label": ("negative", "positive")[number % 2]} for number in range(4200)]
    rows[0]["text"], rows[-1]["text"] = "1 " * 4200, "2 " * 4200
    warnings = [line for line in run(*command.split(), jsonl(rows)).stderr.splitlines() if "were truncated" in line]
    assert warnings == ["2 of 4,200 texts were truncated to 4,096 tokens."]


def test_a_truncated_text_is_marked_in_its_row(run, jsonl, tmp_path):
    path = shutil.copytree(starter("sentiment"), tmp_path / "model") / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model_max_length": 8}))
    data = [jsonl({"text": "good " * count, "label": "negative"} for count in (6, 7, 1)), "-m", path.parent]
    for command in (["predict"], ["explain", "--json", "--data"]):
        result = run("artree", *command, *data)
        assert [json.loads(line).get("truncated") for line in result.stdout.splitlines()] == [None, True, None]
        assert result.stderr == "1 of 3 texts were truncated to 8 tokens.\n"
    assert run("artree", "predict", *data, "-o", tmp_path / "a.csv").stderr.count("1 of 3 texts") == 1
    outputs = ["-o", tmp_path / "a.html", "--mistakes", tmp_path / "wrong.csv", "--root-words", 2]
    assert run("artree", "evaluate", *data, *outputs).stderr.count("were truncated") == 1
    rows = csv.DictReader((tmp_path / "a.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [row["truncated"].lower() for row in rows] == ["false", "true", "false"]


@pytest.mark.parametrize("name", ["sentiment", "abstracts"])
def test_reading_only_the_beginning_gives_the_tokenizers_own_tokens(name):
    tokenizer = AutoTokenizer.from_pretrained(starter(name), model_max_length=30)
    texts = ["It wasn't unbelievably bad. " * 300, " " * 5000 + "late " * 500, "naïve 好🙂" * 400, "short"]
    encodings, truncated = encode_truncated(tokenizer, texts)
    assert [encoding.ids for encoding in encodings] == tokenizer(texts, truncation=True)["input_ids"]
    assert truncated == [True, True, True, False]
    (pair,), _ = encode_truncated(tokenizer, ["a, " * 600_000], ["b. " * 600_000])
    assert len(pair.overflowing) < 100
