"""The recipe of `artree train`."""

import logging
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from transformers import EvalPrediction, PreTrainedTokenizerFast

from ..configuration.artree import ARTreeConfig
from ..data.corpus import survey
from ..data.labels import MULTI, REGRESSION, SINGLE, TASKS, Labels
from ..data.source import Source
from ..inference.batching import pad
from ..inference.classifier import Classifier
from ..inference.loading import load
from ..metrics.classification import score
from ..modeling.artree.models import ARTreeForSequenceClassification
from ..tokenization import tokenize, train_tokenizer
from .embeddings import fill_embeddings, load_word_vectors
from .request import Request
from .run import begin, train_and_save, training_arguments
from .splits import load_splits, train_split
from .trainer import BudgetTrainer

logger = logging.getLogger(__name__)

RECIPE = {
    "optimizer": "adamw",  # or adam or adadelta, for which weight_decay is an L2 penalty
    "embedding_rate": None,  # the embeddings' share of the learning rate. By default 1, or less if pretrained.
    "pretrained_words": 20_000,  # words of the pretrained vectors to add to the vocabulary
}
_PRETRAINED_EMBEDDING_RATE = 0.2
_OPTIMIZERS = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "adadelta": torch.optim.Adadelta}
_BEST_BY = {SINGLE: "accuracy", MULTI: "f1", REGRESSION: "mse"}


def train_artree(source: Source, request: Request, task: str | None, embeddings: str | None) -> dict[str, float]:
    """Train a classifier on `source`, and return its validation figures beside those of a constant guess."""
    settings = request.sorted_settings(ARTreeConfig, RECIPE)
    recipe: dict[str, Any] = RECIPE | settings.recipe
    if recipe["optimizer"] not in _OPTIMIZERS:
        raise ValueError(f"optimizer is {recipe['optimizer']!r}, but must be one of {', '.join(_OPTIMIZERS)}.")
    if embeddings and request.model:
        raise ValueError("--embeddings is for a new model, and -m keeps the model's own: give one of them.")
    checkpoint = begin(request)
    balanced = settings.config.get("class_weights") == "balanced"
    config = {name: value for name, value in settings.config.items() if name != "class_weights"}
    saved = checkpoint or request.model
    start = Classifier(*load(ARTreeForSequenceClassification, str(saved), "cpu", **config)) if saved else None

    labels = _labels(source, task, start)
    splits = load_splits(source, labels, request.seed)
    sample = splits.sample()
    fitted = {
        "problem_type": labels.problem_type,
        "id2label": dict(enumerate(labels.names)),
        "sentence_pairs": "text_pair" in sample,
        "class_weights": _balanced_weights(labels, sample["label"]) if balanced else settings.config.get("class_weights"),
    }
    if start is None:
        model, tokenizer = _new_model(sample, config | fitted, embeddings, recipe["pretrained_words"])
    else:
        model, tokenizer = _refitted(start, labels, fitted), start.tokenizer
    guess = _constant_guess(labels, np.array(sample["label"]), np.array(splits.validation["label"][:]))

    splits = splits.encoded(
        lambda batch: {"input_ids": tokenize(tokenizer, batch["text"], batch.get("text_pair")), "labels": batch["label"]}
    )
    defaults = {
        "per_device_train_batch_size": 16 if splits.rows < 2000 else 32 if splits.rows < 20_000 else 128,
        "per_device_eval_batch_size": 256,
        "num_train_epochs": min(max(round(240_000 / splits.rows), 2), 5 if splits.rows > 2000 else 12),
        "learning_rate": 1e-3 if request.model else 3e-3,
        "weight_decay": 0.01,
        "max_grad_norm": 5.0,
        "metric_for_best_model": _BEST_BY[labels.problem_type],
        "greater_is_better": labels.problem_type != REGRESSION,
    }
    arguments = training_arguments(request, splits.rows, defaults | settings.arguments)

    def figures(prediction: EvalPrediction) -> dict[str, float]:
        scores = score(labels.problem_type, prediction.predictions, prediction.label_ids)
        return {name: value for name, value in scores.items() if name != "confusion_matrix"}

    if recipe["embedding_rate"] is None:
        recipe["embedding_rate"] = _PRETRAINED_EMBEDDING_RATE if embeddings or request.model else 1.0
    trainer = BudgetTrainer(
        model.to(arguments.device),
        arguments,
        data_collator=_collator(tokenizer),
        train_dataset=splits.train,
        eval_dataset=splits.validation,
        processing_class=tokenizer,
        compute_metrics=figures,
        optimizers=(_optimizer(model, arguments, recipe), None),
        max_minutes=request.max_minutes,
    )
    results = train_and_save(trainer, request, checkpoint, splits.rows)
    return results and results | guess


def _labels(source: Source, task: str | None, start: Classifier | None) -> Labels:
    """The starting model's labels if they cover the data's, so that its head is kept."""
    if task is None and start is not None and start.labels.problem_type == MULTI:
        task = next(name for name, problem_type in TASKS.items() if problem_type == MULTI)
    labels = Labels.find(survey(source, train_split(source)), task)
    if start is not None and start.labels.covers(labels):
        return start.labels
    if labels.problem_type != REGRESSION and len(labels.names) < 2:
        found = f"only the label {labels.names[0]!r}" if labels.names else "no labelled texts"
        raise ValueError(f"{source.name} has {found}, and a classifier needs at least two labels.")
    return labels


def _new_model(sample: dict[str, list[Any]], values: dict[str, Any], embeddings: str | None, words: int) -> Classifier:
    texts = sample["text"] + sample.get("text_pair", [])
    size = values.pop("vocab_size", 8000)
    if embeddings is None:
        tokenizer = train_tokenizer(texts, size, "classification")
        return Classifier(ARTreeForSequenceClassification(ARTreeConfig.from_tokenizer(tokenizer, **values)), tokenizer)

    # With a vector to start from, a word is worth a token even if training meets it seldom or never.
    vectors = load_word_vectors(embeddings)
    counts = Counter(word for text in texts for word in re.findall(r"[^\W\d_]+", text.lower()))
    seen = [word for word, _ in counts.most_common()]
    wanted = [word for word, rows in zip(seen, vectors.rows(seen), strict=True) if rows]
    wanted += [word for word in vectors.words if word.isalpha() and len(word) > 1]
    tokenizer = train_tokenizer(texts, size, "classification", list(dict.fromkeys(wanted))[:words])
    config = ARTreeConfig.from_tokenizer(tokenizer, **{"embedding_size": min(vectors.table.shape[1], 300)} | values)
    model = ARTreeForSequenceClassification(config)
    found = fill_embeddings(model.get_input_embeddings().weight, tokenizer, vectors)
    logger.info(f"{found:,} of {len(tokenizer):,} tokens start from {embeddings}.")
    return Classifier(model, tokenizer)


def _refitted(start: Classifier, labels: Labels, fitted: dict[str, Any]) -> ARTreeForSequenceClassification:
    """The starting model for this task. The parts that depend on the labels start afresh if those differ."""
    same_task = start.labels == labels and start.model.config.sentence_pairs == fitted["sentence_pairs"]
    model = ARTreeForSequenceClassification(ARTreeConfig(**start.model.config.to_dict() | fitted | {"label2id": None}))
    weights = start.model.state_dict()
    if not same_task:
        logger.info("The labels differ from the model's, so it gets a new head.")
        weights = {name: value for name, value in weights.items() if not re.match(r"head\.|.*\.policy\.", name)}
    model.load_state_dict(weights, strict=same_task)
    return model


def _balanced_weights(labels: Labels, values: list[Any]) -> list[float]:
    if labels.problem_type == REGRESSION:
        raise ValueError("class_weights needs classes, and these labels are numbers to predict.")
    if labels.problem_type == MULTI:
        counts = np.sum(values, axis=0).clip(min=1)
        return ((len(values) - counts).clip(min=1) / counts).tolist()
    counts = np.bincount(values, minlength=len(labels.names)).clip(min=1)
    return (len(values) / (len(counts) * counts)).tolist()


def _constant_guess(labels: Labels, train: np.ndarray, validation: np.ndarray) -> dict[str, float]:
    """How well the commonest label in training, or the mean, does on validation."""
    if labels.problem_type == REGRESSION:
        return {"mse_of_the_mean": float(np.square(validation - train.mean()).mean())}
    values, counts = np.unique(train, axis=0, return_counts=True)
    return {"majority_accuracy": float((validation == values[counts.argmax()]).reshape(len(validation), -1).all(1).mean())}


def _optimizer(model: ARTreeForSequenceClassification, arguments: Any, recipe: dict[str, Any]) -> torch.optim.Optimizer:
    table = model.get_input_embeddings().weight
    groups = [
        {"params": [parameter for parameter in model.parameters() if parameter is not table]},
        {"params": [table], "lr": arguments.learning_rate * recipe["embedding_rate"]},
    ]
    adam = {"betas": (arguments.adam_beta1, arguments.adam_beta2), "eps": arguments.adam_epsilon, "fused": True}
    options = {} if recipe["optimizer"] == "adadelta" else adam
    return _OPTIMIZERS[recipe["optimizer"]](groups, arguments.learning_rate, weight_decay=arguments.weight_decay, **options)


def _collator(tokenizer: PreTrainedTokenizerFast) -> Callable[[list[dict[str, Any]]], dict[str, torch.Tensor]]:
    """Like `DataCollatorWithPadding`, whose checks would take a tenth of each step."""
    return lambda examples: {
        "input_ids": pad([example["input_ids"] for example in examples], tokenizer),
        "labels": torch.tensor([example["labels"] for example in examples]),
    }
