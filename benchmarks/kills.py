"""Kill `train` twenty times, and compare where `--resume` ends with an unbroken run."""

import multiprocessing
import random
import shutil
import time
from pathlib import Path

from safetensors.torch import load_file

import hf_mlvae_artree  # noqa: F401  (imported once, for all the forked runs)

from .corpora import print_header, print_row
from .runs import Bench, Figures, main, run


def survive(command: list[object], work: Path, kills: int, seconds: float) -> Figures:
    """Every other kill comes as a checkpoint's folder appears. The others come up to `seconds` after it is whole."""
    chance, folder, killed, in_save = random.Random(0), work / "killed", 0, 0

    def start(output: Path) -> multiprocessing.process.BaseProcess:
        process = multiprocessing.get_context("fork").Process(target=run, args=(*command, "-o", output, "--resume"))
        process.start()
        return process

    def saves(is_whole: bool) -> set[Path]:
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
        in_save += saves(False) != saves(True)
    for output in (folder, work / "unbroken"):
        start(output).join()
    resumed, unbroken = (load_file(work / name / "model.safetensors") for name in ("killed", "unbroken"))
    difference = max((resumed[name] - values).abs().max().item() for name, values in unbroken.items())
    return {"kills": killed, "in_save": in_save, "difference": difference}


def both(bench: Bench) -> None:
    runs = {
        "artree": ("sst2-phrases", 1000, "--max-steps 160 --set eval_steps=8"),
        "mlvae": ("arxiv-2025", 100, "--max-steps 40 --set eval_steps=2 --set hidden_size=32 --set embedding_size=32"),
    }
    print_header("Command", "Kills", "In the middle of a save", "Largest difference in a weight")
    for program, (corpus, rows, options) in runs.items():
        data = bench.part(corpus, "kills", lambda train, rows=rows: train[:rows]) / "train.jsonl"
        shutil.rmtree(work := bench.work / f"kills-{program}", ignore_errors=True)
        print_row(f"`{program} train`", *survive([program, "train", data, *options.split()], work, 20, 0.2).values())


if __name__ == "__main__":
    main(__doc__, {"kills": both})
