import csv
import json
import subprocess
import sys
from datetime import datetime, time, timedelta

import openpyxl
import pytest

from hf_mlvae_artree.data.rows import heading_of
from hf_mlvae_artree.data.source import Source
from hf_mlvae_artree.data.tables import write_table

ROWS = [
    ({"id": "007", "text": "=1+1", "Score": "-3"}, {"score": 0.5}),
    ({"text": 'a,"b"\n好', "late": 2}, {"score": 1.5}),
]
HEADER = ["id", "text", "Score", "late", "score_2"]


def test_json_lines_keep_every_value(tmp_path):
    assert write_table(tmp_path / "a.jsonl", ROWS, ["score"]) == 2
    lines = (tmp_path / "a.jsonl").read_text(encoding="utf-8").splitlines()
    assert list(map(json.loads, lines)) == [own | {"score_2": new["score"]} for own, new in ROWS]


def test_no_cell_of_a_csv_file_is_a_formula(tmp_path, caplog):
    write_table(tmp_path / "a.CSV", ROWS, ["score"])
    with (tmp_path / "a.CSV").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [HEADER, ["007", "'=1+1", "-3", "", "0.5"], ["", 'a,"b"\n好', "", "2", "1.5"]]
    assert "1 cells start as a formula" in caplog.text


def test_a_workbook_keeps_text_as_text(tmp_path):
    write_table(tmp_path / "a.xlsx", ROWS, ["score"])
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert list(map(list, sheet.values)) == [
        HEADER,
        ["007", "=1+1", "-3", None, 0.5],
        [None, 'a,"b"\n好', None, 2, 1.5],
    ]
    assert sheet["B2"].data_type == "s"


def test_a_failure_leaves_the_old_file(tmp_path):
    (tmp_path / "a.xlsx").write_text("old")
    with pytest.raises(ValueError, match="Excel holds 32,767"):
        write_table(tmp_path / "a.xlsx", [({"text": "x" * 40_000}, {})], [])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def copied(source, target):
    write_table(target, ((row.values, {}) for row in Source(source).rows("train")), [])
    return [row.values for row in Source(target).rows("train")]


def test_excel_to_excel_keeps_types(tmp_path):
    cells = ["a", "007", 7, 0.25, True, datetime(2025, 3, 1), datetime(2025, 3, 1, 9, 30), time(9, 30), timedelta(2)]
    book = openpyxl.Workbook()
    book.active.append(["text", *"bcdefghi"])
    book.active.append(cells)
    book.save(tmp_path / "a.xlsx")
    copied(tmp_path / "a.xlsx", tmp_path / "b.xlsx")
    assert repr(list(openpyxl.load_workbook(tmp_path / "b.xlsx").active.values)[1]) == repr(tuple(cells))


@pytest.mark.parametrize("ending", [".csv", ".tsv", ".xlsx", ".jsonl"])
def test_odd_characters_survive_being_written_and_read(jsonl, tmp_path, ending):
    rows = [{"text": text, "id": "a"} for text in ("  a\r\nb\r", "\ta\x00\x1b\uffff", "_x000D_ _x0041\r", '"😍"')]
    assert copied(jsonl(rows), tmp_path / f"b{ending}") == rows


@pytest.mark.parametrize("ending", [".csv", ".xlsx"])
def test_columns_with_one_heading_are_written_back_as_they_were(write, tmp_path, ending):
    rows = copied(write("a.csv", "text,Sprint,Sprint (2),Sprint\na,S1,x,S2\n"), tmp_path / f"b{ending}")
    assert rows == [{"text": "a", "Sprint": "S1", "Sprint (2)": "x", "Sprint (3)": "S2"}]
    assert list(map(heading_of, rows[0])) == ["text", "Sprint", "Sprint (2)", "Sprint"]


def test_a_file_that_appears_in_the_meantime_stays_and_so_does_the_result(tmp_path):
    def rows():
        (tmp_path / "a.csv").write_text("theirs")
        yield {"text": "ours"}, {}

    with pytest.raises(ValueError, match=r"a\.csv appeared in the meantime") as refusal:
        write_table(tmp_path / "a.csv", rows(), [], overwrite=False)
    (other,) = set(tmp_path.iterdir()) - {tmp_path / "a.csv"}
    assert (tmp_path / "a.csv").read_text() == "theirs"
    assert "ours" in other.read_text(encoding="utf-8") and other.name in str(refusal.value)


def test_too_many_columns_are_refused(tmp_path):
    with pytest.raises(ValueError, match="10,001 columns"):
        write_table(tmp_path / "a.xlsx", (({f"c{number}": 1}, {}) for number in range(17_000)), [])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_replaced_file_keeps_its_permissions(tmp_path):
    (tmp_path / "a.csv").touch(0o640)
    write_table(tmp_path / "a.csv", ROWS, ["score"])
    assert (tmp_path / "a.csv").stat().st_mode & 0o777 == 0o640


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_leaves_no_scraps(tmp_path):
    program = """
import gc, os, pathlib, resource, sys, tempfile
import openpyxl
from hf_mlvae_artree.data.tables import write_table
tempfile.tempdir = sys.argv[1]
os.chdir(sys.argv[1])
for name, rows, size in [("a.csv", 900, 9000), ("a.xlsx", 900, 9000), ("a.xlsx", 900, 50_000), ("a.xlsx", 1, 2000)]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
    try:
        write_table(pathlib.Path(name), [({"text": "word"}, {})] * rows, [])
    except OSError as error:
        print(str(error).startswith(f"{name} could not be written"), os.listdir())
    gc.collect()
"""
    result = subprocess.run([sys.executable, "-B", "-c", program, tmp_path], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("True []\n" * 4, "")
