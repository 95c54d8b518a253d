import csv
import json

import openpyxl
import pytest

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
