import json
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

from hf_mlvae_artree import LatentSpace, starter

STARTER = "-mabstracts"
SKY = [f"We measure the stellar mass and star formation of {count} dwarf galaxies in the halo." for count in range(3)]
WORDS = [f"We prompt {count} large language models to answer multilingual questions." for count in range(3)]
ROWS = [{"text": text, "label": label} for label, texts in (("Sky", SKY), ("words", WORDS)) for text in texts]


@pytest.fixture(scope="module")
def space():
    return LatentSpace.from_pretrained(starter("abstracts"))


def test_a_saved_attribute_steers_without_the_data(run, jsonl, space, tmp_path):
    model, data = shutil.copytree(starter("abstracts"), tmp_path / "model"), jsonl(ROWS)
    run("mlvae", "attribute", data, "--from", "WORDS", "--to", "sky", "--name", "up", "-m", model)
    assert "'Sky', 'words'" in run("mlvae", "attribute", data, "--to=sea", "--name=x", "-m", model, fails=True).stderr
    saved = torch.tensor(LatentSpace.from_pretrained(model).model.config.attributes["up"])
    torch.testing.assert_close(saved, space.attribute(toward=SKY, away_from=WORDS), atol=1e-4, rtol=0)
    transfer, of_the_sky = ("mlvae", "transfer", WORDS[0], "--attribute", "up", "-m", model), "galax|stellar|halo"
    assert re.search(of_the_sky, run(*transfer).stdout)
    assert not re.search(of_the_sky, run(*transfer, "--strength", 0).stdout)
    plain, moved = (
        run("mlvae", "generate", "-m", model, "--seed=0", *more).stdout for more in ([], ["--attribute=up"])
    )
    assert plain != moved
    assert "'up'" in run("mlvae", "transfer", "Hm.", "--attribute", "down", "-m", model, fails=True).stderr


def test_embed_keeps_one_code_for_each_row(run, jsonl, space, tmp_path):
    rows = [*ROWS, {"text": "", "label": None}]
    data, expected = jsonl(rows), space.encode([row["text"] for row in rows])
    run("mlvae", "embed", STARTER, data, "-o", tmp_path / "codes.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "codes.npy"), expected)
    run("mlvae", "embed", STARTER, data, "-o", tmp_path / "codes.jsonl")
    lines = list(map(json.loads, (tmp_path / "codes.jsonl").read_text().splitlines()))
    assert lines == [{"embedding": code, "input": row} for code, row in zip(expected.tolist(), rows, strict=True)]
    assert "part of the data" in run("mlvae", "embed", STARTER, data, "-o", data, fails=True).stderr


def test_users_text_stays_text_in_maps(run, jsonl, tmp_path):
    label, text = r"_$\oops$ <b>", "</p><script>alert(1)</script>"
    data = jsonl([*ROWS, {"text": text, "label": label}])
    for ending in ("svg", "html"):
        run("mlvae", "plot", STARTER, data, "-o", tmp_path / f"map.{ending}")
    assert label in ElementTree.parse(tmp_path / "map.svg").getroot().itertext()
    parser, shown = HTMLParser(), []
    parser.handle_data = shown.append
    parser.feed((tmp_path / "map.html").read_text())
    assert {label, text, *SKY, *WORDS} <= set(shown)


def test_evaluate_scores_samples_and_finds_their_nearest_texts(run, jsonl, space):
    training = jsonl([{"text": text} for text in space.sample(2, sentences=1, seed=0)], "train.jsonl")
    command = ["mlvae", "evaluate", jsonl(ROWS), STARTER, "--samples=1", "-n2", "--sentences=1", "--nearest"]
    found = json.loads(run(*command, training, "--json").stdout)
    assert (found["generated"], found["copies"], found["compared_with"]) == (2, 1, str(training))
    assert 1 > found["bleu_2"] > found["bleu_4"] > 0
    assert json.loads(run(*command, jsonl(ROWS), "--json").stdout)["copies"] == 0
    assert "nearest training text" in run(*command, training).stdout
    assert "requires an argument" in run(*command, fails=True).stderr


@pytest.mark.parametrize("command", ["embed DATA -o out.npy", "plot DATA -o out.html", "generate -o out.csv"])
def test_an_output_file_is_replaced_only_when_asked(run, jsonl, tmp_path, command):
    *arguments, name = (jsonl(ROWS) if word == "DATA" else word for word in command.split())
    (output := tmp_path / name).write_text("mine")
    assert "--overwrite" in run("mlvae", *arguments, output, STARTER, fails=True).stderr
    assert output.read_text() == "mine"
    run("mlvae", *arguments, output, STARTER, "--overwrite")
    assert output.read_bytes() != b"mine"


def test_neighbours_and_variations_stay_on_the_topic(space):
    indices, similarities = space.neighbours("The gas of spiral galaxies forms stars.", among=WORDS + SKY, k=3)
    assert sorted(indices[0].tolist()) == [3, 4, 5]
    assert similarities[0, 0] >= similarities[0, 2]
    variations = space.variations(" ".join(SKY), 3, seed=0)
    assert len(set(variations)) == 3
    assert all("galax" in text for text in variations)


def test_rewrite_keeps_the_chosen_sentences_and_plans_the_others(space):
    text, space = " ".join(SKY), LatentSpace(space.model, space.tokenizer, paragraph_ban=0)
    written = space.rewrite(text, keep=[0, -1])
    assert written.startswith(SKY[0])
    assert written.endswith(SKY[2])
    assert written[len(SKY[0]) : -len(SKY[2])] in space.decode(space.encode(text), sentences=3)[0]
    with pytest.raises(ValueError, match="3 sentences"):
        space.rewrite(text, keep=[3])


def test_a_tree_encoder_shows_a_root_for_each_sentence(run, jsonl, rows, tmp_path):
    options = ["--sentence-encoder", "ar-tree", "--max-steps", 2, "--set=hidden_size=8", "--set=encoder_size=8"]
    run("mlvae", "train", jsonl(rows[:30]), "-o", tmp_path / "model", *options)
    tree = json.loads(run("mlvae", "explain", "Misdelivered again. Oh no!", "-m", tmp_path / "model", "--json").stdout)
    assert tree["words"] == ["Misdelivered", "again", ".", "Oh", "no", "!"]
    assert [tree["parents"][:3].count(-1), tree["parents"][3:].count(-1)] == [1, 1]
    assert "again" in run("mlvae", "explain", "Lost again.", "-m", tmp_path / "model").stdout
    assert "--sentence-encoder" in run("mlvae", "explain", "Hm.", fails=True).stderr


def test_attribute_replaces_a_direction_only_when_asked(run, jsonl, tmp_path):
    model = shutil.copytree(starter("abstracts"), tmp_path / "model")
    command = ["mlvae", "attribute", jsonl(ROWS), "--to=sky", "--name=up", "-m", model]
    assert "Saved the direction 'up'" in run(*command).stderr
    assert "--overwrite" in run(*command, fails=True).stderr
    assert "Replaced the direction 'up'" in run(*command, "--overwrite").stderr


def test_embed_writes_null_for_a_nan_cell(run, jsonl, tmp_path):
    run("mlvae", "embed", STARTER, jsonl([{"text": "Hm.", "stars": float("nan")}]), "-o", tmp_path / "codes.jsonl")
    assert json.loads((tmp_path / "codes.jsonl").read_text())["input"] == {"text": "Hm.", "stars": None}


@pytest.mark.parametrize("option", ["--temperature=nan", "--temperature=inf", "--strength=nan", "--topic-pull=-inf"])
def test_a_number_must_be_finite(run, option):
    assert "not a finite number" in run("mlvae", "transfer", "Hm.", "--attribute=up", option, fails=True).stderr


@pytest.mark.parametrize(
    "command",
    [
        "generate",
        "interpolate A B",
        "attribute DATA --to=sky --name=up -m FOLDER",
        "transfer A --attribute=up",
        "explain A",
        "embed DATA -o codes.npy -m abstracts",
        "plot DATA -o map.svg -m abstracts",
        "evaluate DATA -m abstracts",
    ],
)
def test_every_command_takes_a_device(run, jsonl, command):
    arguments = [{"DATA": jsonl(ROWS), "FOLDER": starter("abstracts")}.get(word, word) for word in command.split()]
    assert "cuda:99 is not available" in run("mlvae", *arguments, "--device=cuda:99", fails=True).stderr


@pytest.mark.parametrize("prompt", [[], ["--prompt=We"]])
def test_generate_prints_as_it_goes(run, monkeypatch, prompt):
    def stop_at_once(texts):
        raise ValueError(f"Printed {len(texts)}.")

    monkeypatch.setattr("hf_mlvae_artree.cli.mlvae_writing.print_lines", stop_at_once)
    assert "Printed 1." in run("mlvae", "generate", "-n", 10**12, "--sentences=1", *prompt, fails=True).stderr
