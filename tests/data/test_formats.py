import gzip
import io
import json
import re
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
SHEET = "xl/worksheets/sheet1.xml"
CSV = FRAME.to_csv(index=False)
RECORDS = FRAME.to_dict("records")
FASTTEXT = "".join(f"__label__{label} {text}\n" for text, label in PAIRS)


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def workbook(rows, hidden=()):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.create_sheet("Old").sheet_state = "hidden"
    for row in hidden:
        book["Old"].append(row)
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
    "wide-title.csv": "Tickets, March\n" + CSV,
    "title-with-commas.csv": "Reviews, 2026, all shops\n,\n\n" + CSV,
    "title.xlsx": workbook([(None, None, "Review"), (), ("id", "Text", "Label"), *((1, *pair) for pair in PAIRS)]),
    "hidden.xlsx": workbook([("text", "label"), *PAIRS], hidden=[("text", "label"), ("Old", "news")]),
    "separator.csv": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "windows.CSV": "\ufeff" + CSV.replace("\n", "\r\n").replace("text,", "Text ,") + ",\r\n\r\n",
    "tabs.csv": FRAME.to_csv(index=False, sep="\t"),
    "spaced.csv": "label, text\n" + "".join(f'{label}, "{text}"\n' for text, label in PAIRS),
    "qualtrics.csv": CSV.replace("\n", '\nWhat?,Which?\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n', 1),
    "surveymonkey.xlsx": workbook([("text", "label"), ("Open-Ended Response", "Response"), *PAIRS]),
    "my [1] data.csv.gz": gzip.compress(CSV.encode()),
    "table.parquet": FRAME.to_parquet(),
    "spaced.jsonl": "\n" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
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
    "lines.json": "\n" + FRAME.to_json(orient="records", lines=True),
    "array.jsonl": json.dumps(RECORDS, indent=2),
}


@pytest.mark.parametrize("name", FILES)
def test_ordinary_files_read_alike(write, read, name):
    assert read(write(name, FILES[name])) == PAIRS


@pytest.mark.parametrize("text", ["NA", "1917", ' She said "no"\r\ntwice\r', "é" * 2_000_000], ids=len)
@pytest.mark.parametrize("ending", [".csv", ".tsv", ".jsonl", ".json", ".parquet"])
def test_a_text_is_read_as_it_was_saved(write, text, ending):
    frame = pd.DataFrame({"text": [text, "Next"], "id": [1, 2]})
    save = {
        ".csv": frame.to_csv,
        ".tsv": lambda: frame.to_csv(sep="\t"),
        ".jsonl": lambda: frame.to_json(orient="records", lines=True),
        ".json": frame.to_json,
        ".parquet": frame.to_parquet,
    }
    assert [row.texts["text"] for row in Source(write("a" + ending, save[ending]())).rows("train")] == [text, "Next"]


@pytest.mark.parametrize(
    "content, texts",
    [
        ("text,via,type\nHello,text,category\n", ["Hello"]),
        ("Review,note\nText,label\nBye,\n", ["Text", "Bye"]),
        ("Text,note\nHello,\nSentence,class\n", ["Hello", "Sentence"]),
        ("Text,\nHello,\nSentence,class\n", ["Hello", "Sentence"]),
        ("Text,note\nHello,\nSentence;class\n", ["Hello", "Sentence;class"]),
    ],
)
def test_a_row_of_data_is_never_the_header(write, read, content, texts):
    assert read(write("a.csv", content)) == [(text, None) for text in texts]


REPEATED = [
    ("Text", "Labels", "Sprint", "Labels", "Sprint"),
    ("Cold", "tea", "S1", "", "S2"),
    ("Late", "a, b", "", "tea", ""),
]
CHECKBOXES = [("Text", "Labels", "", "Why?", ""), ("Open-Ended Response", "tea", "a, b", "Response", "Other")]
CHECKBOXES += [("Cold", "tea", "", "Other", "Rain"), ("Late", "tea", "a, b", "Snow", "")]


@pytest.mark.parametrize("rows", [REPEATED, CHECKBOXES])
def test_a_label_that_spans_columns_holds_several(write, read, rows):
    frame = pd.DataFrame(rows)
    for data in (write("a.csv", frame.to_csv(index=False, header=False)), write("a.xlsx", workbook(rows))):
        assert read(data) == [("Cold", [0, 1]), ("Late", [1, 1])]
        if rows is CHECKBOXES:
            assert read(data, label_column="Why?") == [("Cold", "Other"), ("Late", "Snow")]
    assert read(pd.DataFrame(REPEATED[1:], columns=REPEATED[0])) == [("Cold", [0, 1]), ("Late", [1, 1])]


def test_a_formula_gives_its_saved_value(write, read):
    with zipfile.ZipFile(io.BytesIO(workbook([("text", "label"), ("=1", "a"), ("=2", "b")]))) as book:
        files = {name: book.read(name) for name in book.namelist()}
    sheet = re.sub(rb'(r="A[23]")(><f>(.)</f>)<v ?/?>(</v>)?', rb'\1 t="str"\2<v>Saved \3</v>', files[SHEET])
    assert read(write("a.xlsx", zipped(files | {SHEET: sheet.replace(b"Saved 2", b"")}))) == [("Saved 1", "a")]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such names")
def test_control_characters_in_a_name_reach_no_message(write, tmp_path, caplog):
    path = write("\x1b[2J/train/\x07.csv", "text\na\n")
    write("\x1b[2J/train_\x9b.csv", "text\nb\n")
    for source in (Source(path), Source(tmp_path / "\x1b[2J")):
        assert (source.name + next(source.rows("train")).where).isprintable()
    assert [message.isprintable() for message in caplog.messages] == [True]


def test_values_keep_the_index_column_and_the_order(write):
    rows = Source(write("a.csv", ",Stars,text\n7,,ok\n,2,bad,\n")).rows("train")
    assert [list(row.values.items()) for row in rows] == [
        [("column 1", "7"), ("Stars", ""), ("text", "ok")],
        [("column 1", ""), ("Stars", "2"), ("text", "bad")],
    ]


def test_a_repeated_header_is_reported_once(write, read, caplog):
    assert read(write("a.csv", CSV * 3)) == PAIRS * 3
    assert caplog.text.count("repeats the header") == 1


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
    path = write("a.txt", "__label__hot Soup\n__label__hot, __label__sweet Tea\n")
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
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"[deleted]\nA fine, text, this\n")))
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
    "cell.csv": ("id,body,via\n1,Hello,mail\n2,Bye,text\n", "Its columns are 'id', 'body' and 'via'"),
    "titled.csv": ("Tickets\nid,body\n1,Hello\n", "Its columns are 'id' and 'body'"),
    "first.csv": ("review,The tea was cold.\nnews,Warm soup at last.\n", "--no-header"),
    "commas.csv": ("text,label\nwell, no,a\n", "line 2 has 3 values"),
    "open.csv": ('text,label\n"open,a\nnext,b\n', "line 2: its quote marks"),
    "twice.csv": ("text,label,text\nx,a,y\n", "two columns are named 'text'"),
    "later.csv": ("body,kind\nHello,a\nSentence,class\nBye,b\n", "Its columns are 'body' and 'kind'"),
    "twins.csv": ("text,label,Label\nx,a,b\n", "both 'label' and 'Label'"),
    "windows.csv": ("text,label\ncafé,a\n".encode("cp1252"), "--encoding"),
    "empty.csv": ("text,label\n", "has no texts"),
    "mixed.tsv": ('id\ttext\n1\t"Fast" they said\n2\t"Two\nlines"\n', "line 4: quote marks enclose a cell here"),
    "unnamed.txt": ("id\tbody\n1\tHello\n2\tBye\n", "looks like a table"),
    "cut.jsonl": ('{"text": "a"}\n{"text": \n', "line 2 is not valid JSON"),
    "other.jsonl": ('{"text": "a"}\n{"body": "b"}\n', "line 2 has no 'text'"),
    "half.jsonl": ('{"text": "cut \\ud83d"}\n', "line 1 holds half of a character"),
    "formula.xlsx": (workbook([("text", "label"), ("=B2", "a")]), "row 2 has a formula with no saved value"),
    "hidden.xlsx": (workbook([("Body",), ("Hello",)], hidden=[("text",), ("Old",)]), "Its columns are 'Body'"),
    "long.txt": ("x" * 2_000_001, "line 1 has 2,000,001 characters"),
    "line.csv.gz": (gzip.compress(b"text\n" + b"x" * 26_000_000, 1), "line 2 is past the limit of 25,000,000"),
    "wide.zip": (zipped({"a.csv": "," * 20_000}), "line 1 has 20,001 columns"),
    "wide.xlsx": (workbook([("text",), {"A": "Hello", "XFD": 1}]), "row 2 has 16,384 columns"),
    "wide.jsonl": (json.dumps(dict.fromkeys(["text", *range(10_000)], "a")), "line 1 has 10,001 columns"),
    "blank.txt": ("\n" * (2**20 + 1), "1,048,576 empty rows"),
    "packed.zip": (zipped({"a.json": "[" + " " * 30_000_000 + "]"}), "unpacks past the limit"),
    "nested.jsonl": ('{"text": "a", "more": ' + "[" * 100 + "]" * 100 + "}", "limit of 100 levels"),
    "deep.json": ("[" * 100_000, "limit of 100 levels"),
    "deep.jsonl": ('{"text": "a"}\n' + '{"text": ' * 100_000, "line 2 holds JSON that is nested past the limit"),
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
