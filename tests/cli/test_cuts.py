import pytest


@pytest.mark.parametrize(
    "command",
    [
        ["artree", "predict"],
        ["mlvae", "embed", "-o", "codes.npy"],
        ["artree", "train", "-m", "sentiment", "-o", "model", "--max-steps", 1],
    ],
)
def test_cut_texts_are_counted_once_over_all_batches(run, jsonl, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    rows = [{"text": str(number), "label": ("negative", "positive")[number % 2]} for number in range(4200)]
    rows[0]["text"], rows[-1]["text"] = "1 " * 4200, "2 " * 4200
    warnings = [line for line in run(*command, jsonl(rows)).stderr.splitlines() if "limit" in line]
    assert warnings == ["2 of 4,200 texts reach the limit of 4,096 tokens, and are cut there."]
