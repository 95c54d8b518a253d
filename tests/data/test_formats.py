import gzip
import io
import json
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest

from hf_mlvae_artree import load_corpus
from hf_mlvae_artree.data.source import Source

PAIRS = [("Warm soup, at last", "news"), ("Cold tea", "review"), ("No spoon", "review")]
FRAME = pd.DataFrame(PAIRS, columns=["text", "label"])
CSV = FRAME.to_csv(index=False)
RECORDS = FRAME.to_dict("records")
FASTTEXT = "".join(f"__label__{label} {text}\n" for text, label in PAIRS)


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def workbook(rows):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(out)
    return out.getvalue()


def scrambled(content, start):
    return content[:start] + b"\xff" * 24 + content[start + 24 :]


BOOK = workbook([(None, "text", "label"), *((index, *pair) for index, pair in enumerate(PAIRS))])
FILES = {
    "index.csv": FRAME.to_csv(),
    "index.tsv": FRAME.to_csv(sep="\t"),
    "index.xlsx": BOOK,
    "title.csv": "Review,2025\n" + CSV,
    "joined.csv": FRAME[:1].to_csv(index=False)
    + '\ufeff"Text","Label"\n'
    + FRAME[1:].to_csv(index=False, header=False),
    "table.txt": FRAME.to_csv(sep="\t", index=False),
    "fast.txt": FASTTEXT,
    "menu.train": "".join(f"{text} __label__{label}\n" for text, label in PAIRS),
    "one.zip": zipped({"out/a.csv": CSV, "__MACOSX/out/._a.csv": "x", "README.txt": "Hello"}),
    "book.zip": zipped({"a.xlsx": BOOK}),
    "parquet.zip": zipped({"a.parquet": FRAME.to_parquet()}),
    "wrapped.json": json.dumps({"errors": [{"code": 1}], "result": {"items": RECORDS}}),
    "indented.json": json.dumps({"rows": RECORDS}, indent=2),
    "columns.json": FRAME.to_json(),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    "lines.json": FRAME.to_json(orient="records", lines=True),
    "array.jsonl": json.dumps(RECORDS, indent=2),
}


@pytest.mark.parametrize("name", FILES)
def test_ordinary_files_read_alike(write, read, name):
    assert read(write(name, FILES[name])) == PAIRS


def test_values_keep_the_index_column_and_the_order(write):
    rows = Source(write("a.csv", ",Stars,text,\n7,,ok,\n,2,bad,\n")).rows("train")
    assert [list(row.values.items()) for row in rows] == [
        [("column 1", "7"), ("Stars", ""), ("text", "ok")],
        [("column 1", ""), ("Stars", "2"), ("text", "bad")],
    ]


def test_a_repeated_header_is_reported_once(write, read, caplog):
    assert read(write("a.csv", CSV * 3)) == PAIRS * 3
    assert caplog.text.count("line 5 repeats the header, and is skipped, as are 1 more") == 1


@pytest.mark.parametrize(
    "content, expected",
    [
        ('label\ttext\na\t"Oh\nb\tfine\na\tA 5"\n', [('"Oh', "a"), ("fine", "b"), ('A 5"', "a")]),
        ('text\tnote\tlabel\n"Oh\t5"\ta\n', [('"Oh', "a")]),
        ('label\ttext\na\t"Two\nlines"\nb\t"A\ttab"\n', [("Two\nlines", "a"), ("A\ttab", "b")]),
        ('text\tlabel\n"Two\nlines"\ta\n"A\ttab\ntoo"\tb\n', [("Two\nlines", "a"), ("A\ttab\ntoo", "b")]),
    ],
)
def test_stray_quotes_in_a_tsv_swallow_nothing_and_real_ones_hold(write, read, content, expected):
    assert read(write("a.tsv", content)) == expected


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.csv", FRAME.to_csv(index=False, header=False)),
        ("b.csv", FRAME.to_csv(index=False, header=False, sep=";")),
        ("a.txt", FRAME.to_csv(index=False, header=False, sep="\t")),
        ("a.xlsx", workbook(PAIRS)),
    ],
    ids=["commas", "semicolons", "tabs", "workbook"],
)
def test_without_a_header_columns_are_numbered(write, read, name, content):
    assert read(write(name, content), header=False, text_column="1", label_column=2) == PAIRS


def test_a_lone_column_without_a_header_is_the_text(write, read):
    assert read(write("a.csv", 'text\n"One, two"\n'), header=False) == [("text", None), ("One, two", None)]


def test_fasttext_lines_may_have_several_labels(write, read):
    path = write("a.txt", "__label__hot Soup\n__label__hot __label__sweet Tea\n")
    assert read(path) == [("Soup", [1, 0]), ("Tea", [1, 1])]


@pytest.mark.parametrize(
    "content",
    [CSV, FILES["index.tsv"], FILES["lines.json"], FILES["indented.json"], FASTTEXT, BOOK, gzip.compress(CSV.encode())],
    ids=["csv", "tsv", "jsonl", "json", "fasttext", "xlsx", "gzip"],
)
def test_standard_input_is_read_by_what_it_holds(monkeypatch, read, content):
    piped = io.BytesIO(content.encode() if isinstance(content, str) else content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    assert read("-") == read("-", streaming=True) == PAIRS


def test_plain_lines_on_standard_input_are_texts(monkeypatch, read):
    monkeypatch.setattr(sys, "stdin", io.StringIO("[deleted]\nA fine, text, this\n"))
    assert read("-") == [("[deleted]", None), ("A fine, text, this", None)]


LONG = CSV + "".join(f"Row {number},news\n" for number in range(300))
BROKEN = {
    "headless.csv": ("news,Warm soup at last.\nreview,The tea was cold.\n", "--no-header"),
    "named.csv": ("body,kind\nThe tea was cold.,review\n", "Its columns are 'body' and 'kind'"),
    "swapped.csv": (CSV + "label,text\nnews,Hello\n", "line 5 repeats the header in another order"),
    "cut.csv.gz": (gzip.compress(LONG.encode())[:-40], "not a whole gzip file"),
    "scrambled.csv.gz": (scrambled(gzip.compress(LONG.encode()), 10), "not a whole gzip file"),
    "cut.zip": (zipped({"a.csv": LONG})[:-40], "not a whole zip file"),
    "scrambled.zip": (scrambled(zipped({"a.csv": LONG}), 35), "not a whole zip file"),
    "two.zip": (zipped({"a.csv": CSV, "b.csv": CSV}), "holds 'a.csv' and 'b.csv'"),
    "cut.xlsx": (BOOK[:-100], "not a whole Excel workbook"),
    "scrambled.xlsx": (scrambled(BOOK, BOOK.index(b"sheet1.xml") + 10), "not a whole Excel workbook"),
    "cut.parquet": (FRAME.to_parquet()[:-20], "not a whole Parquet file"),
    "scrambled.parquet": (scrambled(FRAME.to_parquet(), 4), "not a whole Parquet file"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "deep.jsonl": ('{"text": "a"}\n' + '{"text": ' * 100_000, "line 2 holds JSON that is nested too deeply"),
    "cut.json": (FILES["indented.json"][:40], "line 4 is not valid JSON"),
    "splits.json": (json.dumps({"train": RECORDS, "test": RECORDS}), "under the keys 'train' and 'test'"),
    "picture.png": (b"\x89PNG\r\n\x1a\n\0\0", "not of a known kind"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_named_with_the_cause(write, name):
    content, cause = BROKEN[name]
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        load_corpus(write(name, content))


def test_plain_files_are_read_without_the_heavy_libraries(write):
    paths = [str(write(name, FILES[name])) for name in ("index.csv", "index.tsv", "fast.txt", "lines.json")]
    program = f"""
import sys
import hf_mlvae_artree.cli.printing
from hf_mlvae_artree.data.labels import Labels
from hf_mlvae_artree.data.source import Source
print([Labels.find(Source(path).rows("train")).names for path in {paths}])
print(sys.modules.keys() & {{"torch", "transformers", "datasets", "pandas", "pyarrow", "openpyxl", "rich", "numpy"}})
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == [str([("news", "review")] * 4), "set()"]
