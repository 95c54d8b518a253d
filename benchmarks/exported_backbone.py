"""Time the exported graph of a vote-tree on a backbone, beside encoding the same texts with sentence-transformers.

Both read batches of 32 texts of similar length, in float32 on one thread. A figure is the median processor time of
several runs, taken in turn, with the tokenizer included.
"""

import argparse
import random
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime
import torch
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer

from .corpora import parse, print_header, print_row, split, write
from .rivals import MINILM
from .runs import run

TEXTS, BATCH, RUNS = 500, 32, 3


def main() -> None:
    data = parse(argparse.ArgumentParser(description=__doc__)).data
    texts = [row["text"] for row in random.Random(0).sample(split(data, "banking77", "test"), TEXTS)]
    torch.set_num_threads(1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with TemporaryDirectory() as folder:
        work = Path(folder)
        rows = write(work / "rows.jsonl", split(data, "banking77", "validation"))  # their number changes no time
        run("artree", "train", rows, "--backbone", MINILM, "-o", work / "model")
        run("artree", "export", "-m", work / "model", "-o", work / "exported")
        session = onnxruntime.InferenceSession(work / "exported/model.onnx", options)
        tokenizer = Tokenizer.from_file(str(work / "exported/tokenizer.json"))
    encoder = SentenceTransformer(MINILM, device="cpu")

    def exported() -> None:
        by_length = sorted(texts, key=len)
        for start in range(0, TEXTS, BATCH):
            rows = tokenizer.encode_batch(by_length[start : start + BATCH])
            ids, mask = np.array([row.ids for row in rows]), np.array([row.attention_mask for row in rows])
            session.run(["logits"], {"input_ids": ids, "attention_mask": mask})

    sides = {"The exported graph": exported, "sentence-transformers": lambda: encoder.encode(texts, batch_size=BATCH)}
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(RUNS):
        for name, side in sides.items():
            start = time.process_time()
            side()
            seconds[name].append(time.process_time() - start)
    print_header("Runtime", "Milliseconds a text")
    for name, taken in seconds.items():
        print_row(name, f"{1000 * median(taken) / TEXTS:.1f}")


if __name__ == "__main__":
    main()
