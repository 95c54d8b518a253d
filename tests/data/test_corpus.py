import csv
import gzip
import io
import json

import datasets
import openpyxl
import pytest

from hf_mlvae_artree import load_corpus
from hf_mlvae_artree.data.source import Source
from hf_mlvae_artree.training.splits import load_splits

TEXTS = ["Good, really good; yes", "NA", "None", "1917", 'She said "no"\ntwice', "Très bien"]
LABELS = ["pos", "neg", "neg", "pos", "neg", "pos"]
CLEAN = {"text": TEXTS, "label": [1, 0, 0, 1, 0, 1]}
RECORDS = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]


def table(delimiter=",", header=("text", "label"), labels=LABELS, above="", ending="\n"):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator=ending).writerows([header, *zip(TEXTS, labels, strict=True)])
    return (above + out.getvalue()).encode()


def workbook():
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in (["Reviews"], [], ["Text", "Label"], *zip(TEXTS, LABELS, strict=True)):
        book.active.append([1917 if cell == "1917" else cell for cell in row])
    book.create_sheet("Notes").append(["Collected in May"])
    book.save(out)
    return out.getvalue()


FILES = {
    "book.XLSX": workbook(),
    "plain.csv": table(),
    "bom.csv": b"\xef\xbb\xbf" + table(),
    "crlf.csv": table(ending="\r\n"),
    "semicolons.csv": table(";"),
    "tabs.csv": table("\t"),
    "tabs.tsv": table("\t"),
    "CAPITALS.CSV": table(header=("Text ", "LABEL"), labels=["pos", "neg", "NEG ", "Pos", "neg", "pos"]),
    "title.csv": table(";", above="Reviews, 2026, all shops\n;\n\n"),
    "empty rows.csv": table() + b",\n\n",
    "my [1] data.csv.gz": gzip.compress(table()),
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)).replace('"1917"', "1917").encode(),
    "array.json": json.dumps(RECORDS, indent=1).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_files_as_people_save_them_read_alike(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    train = load_corpus(tmp_path / name)["train"]
    assert train[:] == CLEAN
    assert train.features["label"].names == ["neg", "pos"]


def test_parquet_text_and_unquoted_tsv(tmp_path):
    datasets.Dataset.from_list(RECORDS).to_parquet(tmp_path / "a.parquet")
    assert load_corpus(tmp_path / "a.parquet")["train"][:] == CLEAN
    (tmp_path / "a.txt").write_text("One, two.\n\nThree.\n")
    assert load_corpus(tmp_path / "a.txt")["train"][:] == {"text": ["One, two.", "Three."]}
    (tmp_path / "a.tsv").write_text('sentence\tlabel\n"Jaws" is good\t1\n" so bad\t-1\n')
    assert load_corpus(tmp_path / "a.tsv")["train"][:] == {"text": ['"Jaws" is good', '" so bad'], "label": [1, 0]}


@pytest.mark.parametrize("streaming", [False, True])
def test_a_folder_gives_its_splits(jsonl, tmp_path, streaming):
    jsonl(RECORDS[:3], "train-0.jsonl")
    jsonl(RECORDS[3:], "train-1.jsonl")
    jsonl(RECORDS[:1], "dev.jsonl")
    jsonl([{"text": "Hidden"}], "test/part.jsonl")
    corpus = load_corpus(tmp_path, streaming=streaming)
    assert [row["text"] for row in corpus["train"]] == TEXTS
    assert list(corpus["validation"]) == [{"text": TEXTS[0], "label": 1}]
    assert list(corpus["test"]) == [{"text": "Hidden"}]


@pytest.mark.parametrize(
    "labels, task, expected",
    [
        ([10, 2, "2.0", -1], None, [2, 1, 1, 0]),
        ([0.5, 2, "3"], None, [0.5, 2, 3]),
        ([1, 5], "regression", [1, 5]),
        ([["b", "a"], [], ["B"]], None, [[1, 1], [0, 0], [0, 1]]),
        (["caf\u00e9", "cafe\u0301", "cafe"], None, [1, 1, 0]),
        (["b; a", "", "b"], "multi-label", [[1, 1], [0, 0], [0, 1]]),
    ],
)
def test_labels_decide_the_task(jsonl, labels, task, expected):
    assert (
        load_corpus(jsonl({"text": "t", "label": label} for label in labels), task=task)["train"]["label"][:]
        == expected
    )


@pytest.mark.parametrize(
    "name, content, message",
    [
        (
            "a.csv",
            b"Stars,Review Body\n1,ok\n",
            "a.csv has no column 'text'. Its columns are 'Stars' and 'Review Body'",
        ),
        ("a.csv", b"text,label\nfine,a\nbad,\n", "a.csv, line 3 has no label"),
        ("a.csv", b"text,label\nwell, no,a\n", "line 2 has 3 values"),
        ("a.csv", b'text,label\n"open,a\nnext,b\n', "line 2: its quote marks"),
        ("a.csv", b"text,label,Label\nx,a,b\n", "both 'label' and 'Label'"),
        ("a.csv", "text,label\ncafé,a\n".encode("cp1252"), "--encoding"),
        ("a.csv", b"text,label\n", "has no texts"),
        ("a.jsonl", b'{"text": "a"}\n{"text": \n', "line 2 is not valid JSON"),
        ("a.jsonl", b'{"text": "a"}\n{"body": "b"}\n', "line 2 has no 'text'"),
        ("a.jsonl", b'{"text": "cut \\ud83d"}\n', "line 1 holds half of a character"),
        ("a.txt", b"x" * 100_001, "line 1 has 100,001 characters"),
        ("a.txt.gz", b"plain", "gzip"),
        ("a.pdf", b"", "not of a known kind"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_broken_files_get_a_message_that_names_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load_corpus(tmp_path / name)


def test_rows_without_text_are_counted(jsonl, caplog):
    assert len(load_corpus(jsonl([{"text": "a"}, {"text": " "}, {"text": None}]))["train"]) == 1
    assert "skipped 2 rows with no text" in caplog.text


def classes(*names, **columns):
    return datasets.Dataset.from_dict(columns).cast_column("label", datasets.ClassLabel(names=list(names)))


HUB = {
    "stanfordnlp/sst2": {
        "train": classes("negative", "positive", idx=[0, 1], sentence=["dull", "fun"], label=[0, 1]),
        "validation": classes("negative", "positive", idx=[0], sentence=["good"], label=[1]),
        "test": classes("negative", "positive", idx=[0], sentence=["hidden"], label=[-1]),
    },
    "stanfordnlp/snli": {
        "train": classes(
            "entailment", "neutral", "contradiction", premise=[*"abc"], hypothesis=[*"xyz"], label=[2, -1, 0]
        )
    },
    "SetFit/sst5": {
        "train": datasets.Dataset.from_dict({"text": ["a"], "label": [4], "label_text": ["very positive"]})
    },
    "Yelp/yelp_review_full": {"train": classes("1 star", text=['Good.\\n\\nA \\"gem\\".'], label=[0])},
    "gfissore/arxiv-abstracts-2021": {"train": datasets.Dataset.from_dict({"title": ["T"], "abstract": ["A"]})},
}


def test_the_papers_datasets_are_known_by_name(monkeypatch, caplog):
    monkeypatch.setattr(datasets, "load_dataset", lambda name, subset, streaming: HUB[name])
    sst2 = load_corpus("sst2")
    assert sst2["train"][:] == {"text": ["dull", "fun"], "label": [0, 1]}
    assert sst2["test"][:] == {"text": ["hidden"]}
    assert Source("sst2").choose_split(labelled=True) == "validation"
    assert load_corpus("stanfordnlp/snli")["train"][:] == {"text": ["a", "c"], "text_pair": ["x", "z"], "label": [2, 0]}
    assert "skipped 1 rows with the label -1" in caplog.text
    assert load_corpus("sst5")["train"].features["label"].names == ["very positive"]
    assert load_corpus("yelp")["train"][0]["text"] == 'Good.\n\nA "gem".'
    assert load_corpus("arxiv", condition_column="title")["train"][0] == {"text": "A", "condition": "T"}


@pytest.mark.parametrize("streaming", [False, True])
def test_held_out_texts_leave_training_with_all_their_copies(jsonl, streaming):
    path = jsonl({"text": f"text {index % 50}"} for index in range(100))
    splits = load_splits(Source(str(path), streaming=streaming), None, seed=0)
    train, validation = ({row["text"] for row in split} for split in splits[:2])
    assert (len(train), len(validation), len(train | validation), splits.rows) == (45, 5, 50, 90)
