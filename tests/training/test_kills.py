import pytest

from benchmarks.kills import survive


@pytest.mark.parametrize("program", ["artree", "mlvae"])
def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(jsonl, rows, tmp_path, program):
    sizes = ["--set=embedding_size=16", "--set=hidden_size=16", "--max-steps=24", "--set=eval_steps=4"]
    if program == "artree":
        sizes.append("--set=use_factors=true")
    result = survive([program, "train", jsonl(rows[:100]), *sizes], tmp_path, kills=4, seconds=0.02)
    assert result["kills"] >= 2
    assert result["difference"] == 0
