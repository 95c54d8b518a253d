"""What `make demo` runs: explain, train, correct, turn strange texts away, and write with the writer of --writer."""

import argparse
import logging
import subprocess
import sys
import tempfile

from sample_data import LABELS, feedback
from transformers import logging as transformers_logging

from hf_mlvae_artree import LatentSpace, train_artree

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--writer", help="a causal language model, such as HuggingFaceTB/SmolLM2-135M")
writer = parser.parse_args().writer
logging.getLogger("hf_mlvae_artree").setLevel(logging.WARNING)
transformers_logging.set_verbosity_error()
transformers_logging.disable_progress_bar()

print("== A sentence's tree, and each word's share of the result\n", flush=True)
sentence = "The plot is thin, but the acting is not bad."
subprocess.run(
    [sys.executable, "-m", "hf_mlvae_artree", "artree", "explain", sentence, "-m", "sentiment-votes"], check=True
)

print("== Train on parcel feedback, and then add a class from two rows\n", flush=True)
texts = ["The driver was not friendly.", "Do you deliver on Sundays?"]
questions = [{"text": text, "label": "question"} for text in ("Do you deliver abroad?", "Can I collect it on Sundays?")]
with tempfile.TemporaryDirectory() as folder:
    first = train_artree(feedback()["train"], f"{folder}/first", label_names=LABELS)
    second = train_artree(questions, f"{folder}/second", model=f"{folder}/first")
for text, before, after in zip(texts, first.predict(texts), second.predict(texts), strict=True):
    print(f"{text}  {before} -> {after}")

print("\n== Turn away what is unlike the feedback that it knows\n")
texts = [feedback()["test"][0]["text"], "12345", "Do penguins migrate?"]
for text, novelty, label in zip(texts, first.novelty(texts), first.predict(texts, reject=0.05), strict=True):
    print(f"novelty {novelty:.2f}  {label or 'none of these':<13}  {text}")

print(f"\n== Two new abstracts from ml-VAE, with {writer or 'no writer'}\n", flush=True)
space = LatentSpace.from_pretrained("abstracts", writer=writer or None)
print(*space.sample(2, sentences=3, seed=0), sep="\n\n")
