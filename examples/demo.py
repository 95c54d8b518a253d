"""What `make demo` runs: explain, train and correct a classifier, find junk, and write with the writer of --writer."""

import argparse
import subprocess
import sys
import tempfile

import pandas as pd
from sample_data import LABELS, feedback
from transformers import logging

from hf_mlvae_artree import LatentSpace, train_artree

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--writer", help="a causal language model, such as HuggingFaceTB/SmolLM2-135M")
writer = parser.parse_args().writer
logging.set_verbosity_error()
logging.disable_progress_bar()

print("== A sentence's tree, and each word's share of the result\n", flush=True)
sentence = "The plot is thin, but the acting is not bad."
subprocess.run(
    [sys.executable, "-m", "hf_mlvae_artree", "artree", "explain", sentence, "-m", "sentiment-votes"], check=True
)

print("== Train on parcel feedback, and then add a class from two rows\n", flush=True)
texts = ["The driver was not friendly.", "Do you deliver on Sundays?"]
questions = pd.DataFrame({"text": ["Do you deliver abroad?", "Can I collect it on Sundays?"], "label": "question"})
with tempfile.TemporaryDirectory() as folder:
    first = train_artree(feedback()["train"], f"{folder}/first", label_names=LABELS)
    second = train_artree(questions, f"{folder}/second", model=f"{folder}/first")
for text, before, after in zip(texts, first.predict(texts), second.predict(texts), strict=True):
    print(f"{text}  {before} -> {after}")

print("\n== Find the rows that do not belong among abstracts\n")
rows = [
    "We measure the star formation rates of dwarf galaxies in a nearby cluster. Their molecular gas and stellar masses "
    "follow the same relation as in massive spiral galaxies at low redshift, which suggests that the cluster has had "
    "little effect on them so far. We discuss what this implies for models of galaxy evolution.",
    "Click here to win a free cruise!",
    "12, 7, 40, 33, 8, 19, 2, 71",
]
for text, result in zip(rows, LatentSpace.from_pretrained("abstracts").screen(rows), strict=True):
    print(f"{result.reason or 'ordinary':>14}: {text[:70]}")

if writer:
    print(f"\n== Two new abstracts, which ml-VAE plans and {writer} puts into English\n", flush=True)
    space = LatentSpace.from_pretrained("abstracts", writer=writer, on_text=lambda text: print(end=text, flush=True))
    space.sample(2, sentences=3, seed=0)
