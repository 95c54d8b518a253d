"""Train AR-Tree on a pretrained backbone, beside plain fine-tuning."""

import random
import tempfile

from datasets import Dataset
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PrinterCallback,
    Trainer,
    TrainingArguments,
    set_seed,
)

from . import accuracy, generation
from .corpora import print_header, print_row, print_table, split, write
from .judges import DISTILBERT, MINILM
from .runs import Bench, Figures, evaluate, main

ENCODER = MINILM
LARGER_ENCODER = "distilbert/distilbert-base-uncased"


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


def sentence_encoders(bench: Bench) -> None:
    rows = {
        "cnn": generation.small_review_model(bench, "weight-1", "--set kl_weight=1", epochs=1),
        "ar-tree": generation.small_review_model(bench, "tree-encoder", "--sentence-encoder ar-tree", epochs=1),
    }
    print_table("Sentence encoder", generation.LATENT | {"minutes": "Minutes"}, rows)


PARTS = {"backbone": backbone, "few-labels": few_labels, "sentence-encoders": sentence_encoders}

if __name__ == "__main__":
    main(__doc__, PARTS)
