import json

COMPLAINT = "Yesterday the depot charged me twice."


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_score_flags_rows_with_a_reason_and_marks_a_truncated_one(run, jsonl, rows, labelled_writer):
    given = [{"text": rows[0]["text"]}, {"text": ""}, {"text": f"{COMPLAINT} " * 1000}]
    found = lines(result := run("mlvae", "score", jsonl(given), "-m", labelled_writer))
    assert [line["input"] for line in found] == given
    assert [(line["unusual"], line["reason"]) for line in found] == [(False, None), (True, "empty"), (True, "repeats")]
    assert ["truncated" in line for line in found] == [False, False, True]
    assert found[0]["score"] < min(line["score"] for line in found[1:])
    assert "2 of 3 rows are unusual" in result.stderr
