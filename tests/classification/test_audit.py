import csv
import json

import pytest

from tests.classification.votetree.test_fitting import REVIEWS, TICKETS


def audited(run, data, *options):
    result = run("artree", "audit", data, *options)
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def test_wrong_labels_come_first_and_every_row_has_a_line(run, jsonl):
    rows = [
        {"text": f"{text} (sent from the form)" if label == "card" else text, "label": label} for text, label in TICKETS
    ]
    rows += [{"text": "lost my parcel delivery", "label": "login"}, {"text": TICKETS[3][0].upper(), "label": "card"}]
    rows += [{"text": "no label", "label": None}, {"text": "", "label": "card"}]
    found, messages = audited(run, jsonl(rows))
    assert sorted(json.dumps(row["input"]) for row in found) == sorted(map(json.dumps, rows))
    assert {(row["label"], row["suggested"]) for row in found[:2]} == {("login", "parcel"), ("card", "parcel")}
    assert all("parcel" in map(str.lower, row["words"]) for row in found[:2])
    assert {row["input"]["text"].lower() for row in found if row["conflict"]} == {TICKETS[3][0]}
    assert [row["score"] for row in found[-2:]] == [None, None]
    assert "for 'card': '(sent from the form)'" in messages


@pytest.mark.parametrize("as_label", [str, lambda label: [label]])
def test_the_only_row_of_a_class_is_not_called_wrong_for_that(run, jsonl, as_label):
    rows = [*TICKETS, ("my invoice is wrong", "bill"), ("lost my parcel delivery", "login")]
    found, _ = audited(run, jsonl({"text": text, "label": as_label(label)} for text, label in rows))
    assert found[0]["input"]["text"] == "lost my parcel delivery"
    (lone,) = (row for row in found if "invoice" in row["input"]["text"])
    assert lone["label"] == as_label("bill") and (lone["score"] or 0) < 0.7


@pytest.mark.parametrize("as_label", [lambda good: 4.5 if good else 1.5, lambda good: ["food", "good"][: 1 + good]])
def test_numbers_and_lists_are_audited_too(run, jsonl, tmp_path, as_label):
    rows = [{"text": text, "label": as_label(label != (number == 5))} for number, (text, label) in enumerate(REVIEWS)]
    audited(run, jsonl(rows), "-o", tmp_path / "ranked.csv")
    with (tmp_path / "ranked.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["text"] == REVIEWS[5][0]
