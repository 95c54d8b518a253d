import multiprocessing
import random
import time

import pytest
import torch
from safetensors.torch import load_file

from benchmarks.runs import run


@pytest.mark.parametrize("program", ["artree", "mlvae"])
def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(jsonl, rows, tmp_path, program):
    """Every other kill comes as a checkpoint's folder appears. The others come soon after it is whole."""
    command = [program, "train", jsonl(rows[:100]), "--max-steps=24", "--set=eval_steps=4"]
    command += ["--set=embedding_size=16", "--set=hidden_size=16"]
    if program == "artree":
        command.append("--set=use_factors=true")
    chance, folder, killed = random.Random(0), tmp_path / "killed", 0

    def start(output):
        process = multiprocessing.get_context("fork").Process(target=run, args=(*command, "-o", output, "--resume"))
        process.start()
        return process

    def saves(is_whole):
        found = set(folder.glob(".unfinished-run/checkpoint-*"))
        return {path for path in found if (path / "trainer_state.json").exists()} if is_whole else found

    for is_whole in (False, True, False, True):
        before, process = saves(is_whole), start(folder)
        while process.is_alive() and not saves(is_whole) - before:
            time.sleep(0.001)
        time.sleep(chance.uniform(0, 0.02 if is_whole else 0.005))
        killed += process.is_alive()
        process.kill()
        process.join()
    for output in (folder, tmp_path / "unbroken"):
        start(output).join()

    assert killed >= 2
    resumed, unbroken = (load_file(tmp_path / name / "model.safetensors") for name in ("killed", "unbroken"))
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)
