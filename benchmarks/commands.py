"""The part of the speed benchmark that checks what reaches users: the commands' rates, latency and growth."""

import random
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer, pipeline

from hf_mlvae_artree import ARTreeConfig, ARTreeForSequenceClassification, starter

from .corpora import Corpora, command, print_header, print_row, split, write
from .timing import Clock

# A child's peak memory starts at its parent's, so a small process starts the command.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(*arguments: object) -> tuple[float, float, str]:
    """A command's seconds, its peak megabytes, and what it wrote to standard error."""
    done = subprocess.run([sys.executable, "-c", _WATCHER, *command(*arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, kilobytes = map(float, done.stdout.split())
    return seconds, kilobytes / 1024, done.stderr


def rates(data: Corpora, clock: Clock) -> None:
    """Each command beside its model in a bare loop over batches that are already tensors."""
    print_header("Work", "Command", "Bare model")
    fastest = list(clock.precisions().values())[-1]
    trainings = (
        ("artree", "sentiment", "sst2-phrases", AutoModelForSequenceClassification, 128, 150),
        ("mlvae", "abstracts", "arxiv-2025", AutoModelForCausalLM, 16, 20),
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for program, model_name, corpus, auto_class, size, steps in trainings:
            rows = random.Random(0).sample(split(data, corpus, "train"), size * steps)
            write(folder / corpus / "train.jsonl", rows)
            write(folder / corpus / "validation.jsonl", split(data, corpus, "validation")[:8])
            options = [
                "--max-steps",
                steps,
                "--set",
                f"eval_steps={steps}",
                "--set",
                f"per_device_train_batch_size={size}",
            ]
            *_, messages = measure(
                program, "train", folder / corpus, "-m", model_name, "-o", folder / program, *options
            )
            reported = re.search(r"([\d,.]+) texts a second", messages)[1]

            model = auto_class.from_pretrained(starter(model_name)).to(clock.device).train()
            batches = _batches(starter(model_name), rows[: size * (steps // 5)], size, clock)

            def loss(ids: torch.Tensor, model: Any = model) -> tuple[torch.Tensor, int]:
                labels = ids.masked_fill(ids == 0, -100) if model.can_generate() else ids[:, 1] % 2
                return model(ids, labels=labels).loss, len(ids)

            bare = clock.rate(clock.training(model, loss, fastest), batches)
            print_row(f"`{program} train` on {corpus}, texts a second", reported, f"{bare:,.1f}")

        rows = split(data, "sst2-phrases", "test")
        files = (write(folder / "rows.jsonl", rows * copies) for copies in (5, 50))
        runs = [measure("artree", "predict", file, "-m", "sentiment") for file in files]
    model = AutoModelForSequenceClassification.from_pretrained(starter("sentiment")).to(clock.device)
    batches = _batches(starter("sentiment"), sorted(rows, key=lambda row: len(row["text"])), 256, clock)
    bare = clock.rate(clock.inference(lambda ids: len(model(ids).logits), torch.float32), batches)
    marginal = 45 * len(rows) / (runs[1][0] - runs[0][0])
    print_row("`artree predict`, sentences a second once started", f"{marginal:,.0f}", f"{bare:,.0f}")
    for copies, (seconds, megabytes, _) in zip((5, 50), runs, strict=True):
        print_row(f"`artree predict` on {copies * len(rows):,} rows", f"{seconds:.1f} s, {megabytes:,.0f} MB", "")

    classify = pipeline("text-classification", model=starter("sentiment"), device=clock.device)
    sample = rows[::20]
    piped = clock.rate(lambda row: len(classify(row["text"])), sample)
    single = _batches(starter("sentiment"), sample, 1, clock)
    bare = clock.rate(clock.inference(lambda ids: len(model(ids).logits), torch.float32), single)
    print_row("One sentence through `pipeline`", f"{1000 / piped:.1f} ms", f"{1000 / bare:.1f} ms")
    print_row("`artree --help`", f"{min(measure('artree', '--help')[0] for _ in range(3)):.2f} s", "")


def growth(data: Corpora, clock: Clock) -> None:
    """A forward and backward pass at ten times the rows, and at ten times the length."""
    print_header("Model", "4 rows of 100 tokens", "Ten times the rows", "Ten times the length")
    tree, chain = (ARTreeForSequenceClassification(ARTreeConfig(tree_policy="reinforce-macro")) for _ in range(2))
    torch.nn.init.zeros_(chain.model.encoder.tree.policy.scorer[2].weight)  # all scores tie, and ties go left
    vae = AutoModelForCausalLM.from_pretrained(starter("abstracts"))
    text = " ".join(row["text"] for row in split(data, "arxiv-2025", "validation")[:40])
    stream = torch.tensor(AutoTokenizer.from_pretrained(starter("abstracts"))(text)["input_ids"][:4000])

    def step(model: Any, ids: torch.Tensor) -> int:
        loss = model(ids, labels=ids if model.can_generate() else ids[:, 1] % 2).loss
        torch.autograd.grad(loss, model.parameters(), allow_unused=True)
        return 1

    for name, model in {"AR-Tree": tree, "AR-Tree, every tree a chain": chain, "ml-VAE": vae}.items():
        model.to(clock.device).train()
        costs = []
        for rows, length in ((4, 100), (40, 100), (4, 1000)):
            ids = stream[: rows * length].view(rows, length).to(clock.device)
            costs.append(
                (1 / clock.rate(partial(step, model), [ids]), _peak_megabytes(partial(step, model, ids), clock))
            )
        (seconds, megabytes), *larger = costs
        ratios = (f"{cost[0] / seconds:.1f} × time, {cost[1] / megabytes:.1f} × memory" for cost in larger)
        print_row(name, f"{1000 * seconds:.0f} ms, {megabytes:.0f} MB", *ratios)


def _batches(model: str, rows: list[dict[str, Any]], size: int, clock: Clock) -> list[torch.Tensor]:
    tokenizer, texts = AutoTokenizer.from_pretrained(model), [row["text"] for row in rows]
    chunks = (texts[start : start + size] for start in range(0, len(texts), size))
    return [tokenizer(chunk, padding=True, return_tensors="pt")["input_ids"].to(clock.device) for chunk in chunks]


def _peak_megabytes(work: Any, clock: Clock) -> float:
    """Of the tensors that `work` allocates."""
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as recording:
        work()
    events = [event for event in recording.profiler.kineto_results.events() if event.name() == "[memory]"]
    changes = torch.tensor([event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())])
    return changes.cumsum(0).max().item() / 2**20


TABLES = {"commands": rates, "growth": growth}
