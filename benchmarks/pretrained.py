"""Train both models on pretrained parts, and compare them with plain fine-tuning and with the parts alone."""

import math
import random
import tempfile
from statistics import mean

import torch
from datasets import Dataset
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PrinterCallback,
    Trainer,
    TrainingArguments,
    set_seed,
)

from hf_mlvae_artree import LatentSpace
from hf_mlvae_artree.modeling.devices import has_bf16

from . import accuracy, generation
from .corpora import print_header, print_row, print_table, split, write
from .judges import DISTILBERT, DISTILGPT2, MINILM, topic_figures
from .runs import Bench, Figures, evaluate, main

ENCODER, DECODER = MINILM, DISTILGPT2
LARGER_ENCODER = "distilbert/distilbert-base-uncased"
DECODER_RUN = "--preset short-run --max-steps 480 --set eval_steps=160"
_QUICK = torch.autocast("cpu", enabled=has_bf16(torch.device("cpu")))  # for scoring with distilgpt2


def backbone(bench: Bench) -> None:
    rows = {
        "MiniLM": ("backbone", ENCODER),
        "DistilBERT": ("distilbert", LARGER_ENCODER),
        "DistilBERT, tuned more gently": ("gentle", f"{LARGER_ENCODER} --set embedding_rate=0.025"),
        "DistilBERT for SST-2, frozen": ("frozen", f"{DISTILBERT} --freeze-backbone --epochs 0.15"),
    }
    print_header("SST-2", "Accuracy", "Minutes")
    for name, (folder, options) in rows.items():
        run = accuracy.trained(bench, folder, bench.data / "sst2-phrases", f"--backbone {options}")
        print_row(name, accuracy.percent(run, "accuracy"), f"{run['minutes']:.1f}")
    some = write(bench.work / "sst2-some.jsonl", split(bench.data, "sst2-phrases", "test")[::6])
    audit = bench.kept("backbone-audit", lambda: evaluate("artree", some, bench.work / "backbone", "--faithfulness"))
    accuracy.print_faithfulness(audit)


def few_labels(bench: Bench) -> None:
    """All rows train for the same epochs, and keep their last checkpoint, so validation labels choose nothing."""

    def some(rows: list[Figures]) -> list[Figures]:
        return random.Random(0).sample([row for row in rows if row["sentence"]], 500)

    corpus, last = bench.part("sst2-phrases", "500", some), "--epochs 4 --set eval_steps=1000"
    options = {
        "`--encoder ar-tree`": "--encoder ar-tree",
        "`--backbone --freeze-backbone`": f"--backbone {ENCODER} --freeze-backbone",
        "`--backbone`": f"--backbone {ENCODER}",
    }
    rows = {
        name: accuracy.trained(bench, f"few-{index}", corpus, f"{flags} {last}")
        for index, (name, flags) in enumerate(options.items())
    }
    train, test = some(split(bench.data, "sst2-phrases", "train")), split(bench.data, "sst2-phrases", "test")
    rows["MiniLM, plain fine-tuning"] = bench.kept("few-plain", lambda: fine_tuned(train, test))
    print_header("500 sentences of SST-2", "Accuracy")
    for name, figures in rows.items():
        print_row(name, accuracy.percent(figures, "accuracy"))


def fine_tuned(train: list[Figures], test: list[Figures]) -> Figures:
    """transformers' own classifier, at the learning rate that a backbone gets."""
    set_seed(0)
    tokenizer, model = (
        AutoTokenizer.from_pretrained(ENCODER),
        AutoModelForSequenceClassification.from_pretrained(ENCODER),
    )
    known, unknown = (
        Dataset.from_list([{**tokenizer(row["text"]), "labels": int(row["label"] == "positive")} for row in rows])
        for rows in (train, test)
    )
    with tempfile.TemporaryDirectory() as folder:
        settings = {"learning_rate": 6e-5, "num_train_epochs": 4, "per_device_train_batch_size": 16}
        arguments = TrainingArguments(folder, **settings, warmup_steps=12, save_strategy="no", disable_tqdm=True)
        trainer = Trainer(model, arguments, train_dataset=known, processing_class=tokenizer)
        trainer.remove_callback(PrinterCallback)
        trainer.train()
        result = trainer.predict(unknown)
    return {"accuracy": (result.predictions.argmax(1) == result.label_ids).mean()}


def decoder(bench: Bench) -> None:
    texts = generation.first_test_rows(bench, "arxiv-2025", 200)
    options = f"--encoder-model {ENCODER} --decoder-model {DECODER} {DECODER_RUN}"
    score = _QUICK(lambda model: evaluate("mlvae", texts, model, "-n 0"))
    figures = bench.trained("mlvae", "decoder", bench.data / "arxiv-2025", options, score)

    def topics(**sampling: float) -> Figures:
        return topic_figures(LatentSpace.from_pretrained(bench.work / "decoder", None, **sampling), bench.data, 100)

    rows = {
        "MiniLM and distilgpt2, `topic_pull=0`": figures | bench.kept("decoder-no-pull", lambda: topics(topic_pull=0)),
        "With the default pull, which the judge favours": bench.kept("decoder-topics", topics),
        "distilgpt2, untuned": bench.kept("untuned", lambda: untuned(bench)),
    }
    print_table("arxiv-2025", generation.LATENT | {"probe": "Probe", "kept": "Topic kept"}, rows)


@_QUICK
@torch.no_grad()
def untuned(bench: Bench) -> Figures:
    """Each abstract stands between two end-of-text tokens, of which the second is scored."""
    tokenizer, model = AutoTokenizer.from_pretrained(DECODER), AutoModelForCausalLM.from_pretrained(DECODER)
    texts = [row["text"].split() for row in split(bench.data, "arxiv-2025", "test")[:200]]
    losses = []
    for words in texts:
        ids = torch.tensor([[tokenizer.eos_token_id, *tokenizer.encode(" ".join(words)), tokenizer.eos_token_id]])
        losses.append(model(ids, labels=ids).loss.item() * (ids.shape[1] - 1))
    return {"word_perplexity": math.exp(mean(losses) / mean(map(len, texts)))}


def sentence_encoders(bench: Bench) -> None:
    rows = {
        "cnn": generation.small_review_model(bench, "weight-1", "--set kl_weight=1", epochs=1),
        "ar-tree": generation.small_review_model(bench, "tree-encoder", "--sentence-encoder ar-tree", epochs=1),
    }
    print_table("Sentence encoder", generation.LATENT | {"minutes": "Minutes"}, rows)


PARTS = {"backbone": backbone, "few-labels": few_labels, "decoder": decoder, "sentence-encoders": sentence_encoders}

if __name__ == "__main__":
    main(__doc__, PARTS)
