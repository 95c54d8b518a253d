"""The data is read once, and no validation row is a copy of another row."""

import pickle
import re
import unicodedata
from collections import Counter
from functools import partial

import pytest

from hf_mlvae_artree.data.labels import Labels
from hf_mlvae_artree.data.source import Source, is_labelled
from hf_mlvae_artree.text.copies import copy_key
from hf_mlvae_artree.training import examples as module
from hf_mlvae_artree.training.examples import Examples, read_rows
from hf_mlvae_artree.training.splits import Splits

SPELLINGS = [str, str.upper, lambda text: f" {text.replace(' ', '  ')}\n", partial(unicodedata.normalize, "NFD")]


def read(path, ignore=(), **options):
    source = Source(path, **options)
    rows = read_rows(source)
    labels = Labels.find(rows)

    def encode(row):
        return {"label": labels.encode(row)} if is_labelled(row) else None

    return Examples.of(source, rows, encode, 0, ignore)


def labelled(texts):
    return [{"text": text, "label": "ab"[len(copy_key(text)) % 2]} for text in texts]


@pytest.mark.parametrize("streaming", [False, True])
def test_held_out_texts_leave_training_with_all_their_copies_and_are_scored_once(jsonl, streaming):
    path = jsonl(labelled(spell(f"café n°{index}") for index in range(50) for spell in SPELLINGS))
    examples = read(path, streaming=streaming)
    splits = Splits.of(examples)
    train, validation = (Counter(copy_key(row["text"]) for row in split) for split in splits[:2])
    assert (len(train), train.total(), splits.rows) == (45, 180, 180)
    assert (len(validation), validation.total(), len(train | validation)) == (5, 5, 50)
    assert "5 are held out for validation; 15 copies" in examples.description()


@pytest.mark.parametrize("streaming", [False, True])
def test_a_validation_split_loses_what_train_holds(jsonl, streaming):
    folder = jsonl(labelled(f"text {index}" for index in range(30)), "data/train.jsonl").parent
    jsonl(labelled(["TEXT 3", "New", "new", "text29", "Other"]), "data/validation.jsonl")
    examples = read(folder, streaming=streaming)
    assert examples.validation["text"] == ["New", "Other"] and not any(examples.held_out)
    assert examples.description() == "train 30, validation 2; 3 copies of other rows are left out of validation"
    jsonl(labelled(["TEXT 3"]), "data/validation.jsonl")
    assert sum(read(folder, streaming=streaming).held_out) == 3


@pytest.mark.parametrize("streaming", [False, True])
def test_near_copies_are_held_out_together(jsonl, streaming):
    frames = ["{}", "RT {}", "{} [ref 48213]", "Sent by robot {}"]
    path = jsonl(labelled(frame.format(f"word{index} broke") for index in range(30) for frame in frames))
    splits = Splits.of(read(path, ["sent by robot"], streaming=streaming))
    train, validation = ({re.search(r"word\d+", row["text"])[0] for row in split} for split in splits[:2])
    assert (len(train), len(validation), len(train | validation), splits.rows) == (27, 3, 30, 108)


def test_a_template_that_makes_up_a_class_is_not_held_out_whole(jsonl):
    rows = [
        {"text": f"Order {number} is {word}", "label": word} for number in range(100, 120) for word in ("in", "late")
    ]
    examples = read(jsonl(rows))
    assert set(examples.groups) == {0, 1} and sum(examples.held_out) == 4
    assert "hold only for such copies" in examples.description()


def test_one_row_can_be_learned_but_not_split(jsonl):
    examples = read(jsonl(labelled(["Only this"])))
    assert (examples.train["text"], examples.held_out, examples.validation["text"]) == (["Only this"], [False], [])
    with pytest.raises(ValueError, match="too few different texts"):
        Splits.of(examples)


def test_a_pair_is_a_copy_only_if_both_texts_are(jsonl):
    rows = [{"premise": "Rain.", "hypothesis": second, "label": second} for second in ("Wet", "Dry", "Cold", "WET")]
    folder = jsonl(rows[:2], "data/train.jsonl").parent
    jsonl([row | {"label": "Wet"} for row in rows[2:]], "data/validation.jsonl")
    assert read(folder).validation["text_pair"] == ["Cold"]


def test_a_stream_past_its_sample_holds_out_the_same_rows_everywhere(jsonl, monkeypatch):
    monkeypatch.setattr(module, "STREAM_SAMPLE", 40)
    examples = read(jsonl(labelled(f"text {index}" for index in range(100))), streaming=True)
    splits = Splits.of(examples)
    train = [row["text"] for row in pickle.loads(pickle.dumps(splits.train))]  # as a spawned worker gets it
    assert (len(examples.train["text"]), len(splits.validation), splits.rows) == (40, 4, 96)
    assert sorted([*train, *splits.validation["text"]]) == sorted(f"text {index}" for index in range(100))


def lengths(batch):
    return {
        "length": list(map(len, batch["text"])),
        "truncated_to": [6 if len(text) > 6 else 0 for text in batch["text"]],
    }


@pytest.mark.parametrize("streaming", [False, True])
def test_encoding_counts_truncated_texts_once(jsonl, caplog, streaming):
    examples = read(jsonl(labelled(f"text {index}" for index in range(30))), streaming=streaming)
    train = pickle.loads(pickle.dumps(Splits.of(examples).encoded(lengths).train))
    assert [list(row) for row in train] == [["length"]] * 27
    assert caplog.messages == ["20 of 30 texts were truncated to 6 tokens."]


def test_rows_without_a_label_are_set_aside_and_counted(jsonl):
    examples = read(jsonl([{"text": "First"}, *labelled(["a", "bb", "ccc"]), {"text": "Last", "label": " "}]))
    assert (examples.train["text"], examples.unlabelled) == (["a", "bb", "ccc"], {"text": ["First", "Last"]})
    assert examples.description().endswith("2 more have no label")


@pytest.mark.parametrize("program", ["artree", "mlvae"])
def test_training_goes_through_the_rows_once_and_says_what_it_read(run, jsonl, rows, tmp_path, monkeypatch, program):
    parsed, rows_of = [], Source.rows
    monkeypatch.setattr(Source, "rows", lambda *arguments: (parsed.append(row) or row for row in rows_of(*arguments)))
    data = jsonl({"Review": row["text"], "Mood": row["label"]} for row in rows[:20])
    options = ["--label-column=mood", "--max-steps=1", "--set=hidden_size=8", "--set=embedding_size=8"]
    summary = run(program, "train", data, "-o", tmp_path / "model", *options).stderr
    assert sum(row.where.startswith(str(data)) for row in parsed) == 20
    assert f"Data:    {data}\nColumns: text from 'Review', label from 'Mood'\nRows:    train 20" in summary
