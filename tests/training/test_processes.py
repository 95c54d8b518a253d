import json
import pickle
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch.utils.data import DataLoader

from tests.training.same_noise import run_commands, without_noise

MODELS = {
    "artree": ["dropout=0", "word_dropout=0", "use_factors=true"],
    "mlvae": ["dropout=0", "prefix_rate=0", "topic_steps=0", "hidden_size=16"],
}


def commands(data, folder, batch):
    shared = ["bf16=false", "warmup_steps=0", "per_device_eval_batch_size=2", "embedding_size=16"]
    # With this epsilon Adam's step is proportional to the gradient, so equal weights mean equal gradients.
    shared += [f"per_device_train_batch_size={batch}", "adam_epsilon=100", "learning_rate=10", "max_grad_norm=0"]
    return [
        [
            program,
            "train",
            str(data),
            "-o",
            str(folder / program),
            "--max-steps=1",
            "--device=cpu",
            *(f"--set={s}" for s in shared + own),
        ]
        for program, own in MODELS.items()
    ]


def figures(output):
    return [(name, float(value)) for name, value in map(str.split, output.splitlines()) if name != "loss"]


def test_two_processes_give_the_gradients_and_metrics_of_one(jsonl, rows, tmp_path, monkeypatch, capsys):
    data = jsonl(rows[:16], "data/train.jsonl").parent
    jsonl(rows[16:23], "data/validation.jsonl")  # an uneven number
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    # Without MPI, Accelerate starts several processes only under --multi_gpu. They stay on the CPU by --device.
    launch = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2", "--main_process_ip=127.0.0.1"]
    script = [Path(__file__).with_name("same_noise.py"), json.dumps(commands(data, tmp_path / "two", 8))]
    two = subprocess.run(
        [sys.executable, *launch, f"--main_process_port={port}", *script], capture_output=True, text=True, timeout=240
    )
    assert two.returncode == 0, two.stderr

    monkeypatch.setattr(torch, "randn_like", torch.ones_like)
    monkeypatch.setattr(torch.Tensor, "exponential_", without_noise)
    run_commands(commands(data, tmp_path / "one", 16))
    assert figures(two.stdout) == [
        (name, pytest.approx(value, rel=1e-4)) for name, value in figures(capsys.readouterr().out)
    ]
    for program in MODELS:
        one_process, two_processes = (
            load_file(tmp_path / name / program / "model.safetensors") for name in ("one", "two")
        )
        torch.testing.assert_close(two_processes, one_process, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("program", ["artree", "mlvae"])
@pytest.mark.parametrize("streaming", [[], ["--streaming"]], ids=["in memory", "streaming"])
def test_what_a_spawned_worker_needs_can_be_pickled(run, jsonl, rows, tmp_path, monkeypatch, program, streaming):
    """A spawned worker gets the dataset and the collator by `pickle`. Really starting one takes several seconds."""
    seen, start = [], DataLoader.__init__

    def pickled(loader, dataset, *arguments, collate_fn, **options):
        seen.append(dataset)
        start(
            loader,
            pickle.loads(pickle.dumps(dataset)),
            *arguments,
            collate_fn=pickle.loads(pickle.dumps(collate_fn)),
            **options,
        )

    monkeypatch.setattr(DataLoader, "__init__", pickled)
    sizes = ["--set=hidden_size=8", "--set=embedding_size=8", "--max-steps=1"]
    run(program, "train", jsonl(rows[:30]), "-o", tmp_path / "model", *sizes, *streaming)
    assert len(seen) >= 2


def test_a_stream_is_read_by_a_spawned_worker(run, jsonl, rows, tmp_path):
    command = ["artree", "train", jsonl(rows[:30]), "--streaming", "--max-steps=1", "--encoder=cnn", "--set=dropout=0"]
    workers = ["--set=dataloader_num_workers=1", "--set=dataloader_multiprocessing_context=spawn"]
    assert "Saved the model of step 1 " in run(*command, "-o", tmp_path / "model", *workers).stderr
