import json

COMPLAINT = "Yesterday the depot charged me twice."


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_restyle_gives_one_result_for_each_row_and_counts_the_failures(run, jsonl, labelled_writer):
    rows = [{"text": COMPLAINT, "id": 1}, {"text": "", "id": 2}]
    command = ["mlvae", "restyle", "-m", labelled_writer, "--attribute", "praise"]
    changed, empty = lines(result := run(*command, "--data", jsonl(rows), "--json"))
    assert empty == {"text": "", "edits": [], "before": 0.5, "after": 0.5, "done": False, "input": rows[1]}
    assert "1 of 2 texts could not" in result.stderr
    assert changed["done"]
    assert changed["before"] < 0.5 < changed["after"]
    assert "charged" in " ".join(edit["old"] for edit in changed["edits"])
    assert run(*command, COMPLAINT).stdout == changed["text"] + "\n"
    assert "either" in run(*command, fails=True).stderr
    assert "'complaint', 'praise'" in run(*command, "Hm.", "--attribute", "happy", fails=True).stderr


def test_score_flags_rows_with_a_reason_and_marks_a_truncated_one(run, jsonl, rows, labelled_writer):
    given = [{"text": rows[0]["text"]}, {"text": ""}, {"text": f"{COMPLAINT} " * 1000}]
    found = lines(result := run("mlvae", "score", jsonl(given), "-m", labelled_writer))
    assert [line["input"] for line in found] == given
    assert [(line["unusual"], line["reason"]) for line in found] == [(False, None), (True, "empty"), (True, "repeats")]
    assert ["truncated" in line for line in found] == [False, False, True]
    assert found[0]["score"] < min(line["score"] for line in found[1:])
    assert "2 of 3 rows are unusual" in result.stderr
