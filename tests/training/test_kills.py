import multiprocessing
import random
import time

import pytest
from safetensors.torch import load_file

from benchmarks.runs import run


def survive(command, work, kills, seconds):
    """Every other kill comes as a checkpoint's folder appears. The others come up to `seconds` after it is whole."""
    chance, folder, killed = random.Random(0), work / "killed", 0

    def start(output):
        process = multiprocessing.get_context("fork").Process(target=run, args=(*command, "-o", output, "--resume"))
        process.start()
        return process

    def saves(is_whole):
        found = set(folder.glob(".unfinished-run/checkpoint-*"))
        return {path for path in found if (path / "trainer_state.json").exists()} if is_whole else found

    for kill in range(kills):
        is_whole = kill % 2 == 1
        before, process = saves(is_whole), start(folder)
        while process.is_alive() and not saves(is_whole) - before:
            time.sleep(0.001)
        time.sleep(chance.uniform(0, seconds if is_whole else 0.005))
        killed += process.is_alive()
        process.kill()
        process.join()
    for output in (folder, work / "unbroken"):
        start(output).join()
    resumed, unbroken = (load_file(work / name / "model.safetensors") for name in ("killed", "unbroken"))
    difference = max((resumed[name] - values).abs().max().item() for name, values in unbroken.items())
    return {"kills": killed, "difference": difference}


@pytest.mark.parametrize("program", ["artree", "mlvae"])
def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(jsonl, rows, tmp_path, program):
    sizes = ["--set=embedding_size=16", "--set=hidden_size=16", "--max-steps=24", "--set=eval_steps=4"]
    if program == "artree":
        sizes.append("--set=use_factors=true")
    result = survive([program, "train", jsonl(rows[:100]), *sizes], tmp_path, kills=4, seconds=0.02)
    assert result["kills"] >= 2
    assert result["difference"] == 0
