"""The recipe of `artree train`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import EvalPrediction, PreTrainedTokenizerFast

from ...catalogue.names import MULTI, REGRESSION, SINGLE, TASKS
from ...classifying.torch_model import Classifier
from ...classifying.word_trees import word_trees
from ...configuration.artree import ARTreeConfig
from ...data.corpus import is_labelled, survey
from ...data.labels import Labels
from ...data.source import Source
from ...metrics.classification import score
from ...modeling.artree.models import ARTreeForSequenceClassification
from ...running.batching import pad
from ...running.loading import load
from ...text.limits import tokenize
from ...text.parent_lists import depths
from ..request import Request
from ..run import begin, train_and_save, training_arguments
from ..splits import load_splits, train_split
from ..trainer import BudgetTrainer
from .distillation import Teacher
from .start import new_classifier, on_backbone, refitted

RECIPE = {
    "optimizer": "adamw",  # or adam or adadelta, for which weight_decay is an L2 penalty
    "embedding_rate": None,  # the embeddings' or backbone's share of the learning rate
    "pretrained_words": 20_000,  # words of the pretrained vectors to add to the vocabulary
    "variations": None,  # texts for a teacher to label. By default 20 for each text, up to 65,536.
}
_EMBEDDING_RATE, _BACKBONE_RATE = 0.2, 0.06
_TREES_LOGGED = 128
_OPTIMIZERS = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "adadelta": torch.optim.Adadelta}
_BEST_BY = {SINGLE: "accuracy", MULTI: "f1", REGRESSION: "mse"}


class Pretrained(NamedTuple):
    """The other models that a run may draw on."""

    embeddings: str | None = None
    backbone: str | None = None
    teacher: str | None = None


def train_artree(source: Source, request: Request, task: str | None, pretrained: Pretrained) -> dict[str, float]:
    """Train a classifier on `source`, and return its validation figures beside those of a constant guess."""
    settings = request.sorted_settings(ARTreeConfig, RECIPE)
    recipe: dict[str, Any] = RECIPE | settings.recipe
    if recipe["optimizer"] not in _OPTIMIZERS:
        raise ValueError(f"optimizer is {recipe['optimizer']!r}, but must be one of {', '.join(_OPTIMIZERS)}.")
    if sum(map(bool, (pretrained.embeddings, pretrained.backbone, request.model))) > 1:
        raise ValueError("--embeddings, --backbone and -m each say what to start from: give one of them.")
    if pretrained.teacher and (source.streaming or task):
        raise ValueError("A teacher settles the task, and labels all texts first: leave out --task and --streaming.")
    checkpoint = begin(request)
    balanced = settings.config.get("class_weights") == "balanced"
    config = {name: value for name, value in settings.config.items() if name != "class_weights"}
    saved = checkpoint or request.model
    start = Classifier(*load(ARTreeForSequenceClassification, str(saved), "cpu", **config)) if saved else None

    teacher = Teacher(pretrained.teacher) if pretrained.teacher else None
    if teacher is not None:
        labels: Labels = teacher.labels_for(list(filter(is_labelled, survey(source, train_split(source)))))
        splits = load_splits(source, labels, request.seed)
        variations = min(20 * splits.rows, 65_536) if recipe["variations"] is None else recipe["variations"]
        splits = teacher.teach(splits, int(variations))
    else:
        labels = _labels(source, task, start)
        splits = load_splits(source, labels, request.seed)
    sample = splits.sample()
    targets = np.array(sample["label"])
    if labels.problem_type != REGRESSION and targets.ndim > 1:  # a teacher's are probabilities
        targets = targets.argmax(1) if labels.problem_type == SINGLE else targets.round()
    fitted = {
        "problem_type": labels.problem_type,
        "id2label": dict(enumerate(labels.names)),
        "sentence_pairs": "text_pair" in sample,
        "class_weights": _balanced_weights(labels, targets) if balanced else settings.config.get("class_weights"),
    }
    units = _label_units(labels, targets, config)
    if start is not None:
        model, tokenizer = refitted(start, labels, fitted, units), start.tokenizer
    elif pretrained.backbone:
        model, tokenizer = on_backbone(pretrained.backbone, config | fitted | units)
    else:
        words = recipe["pretrained_words"]
        model, tokenizer = new_classifier(sample, config | fitted | units, pretrained.embeddings, words, teacher)
    has_backbone = model.config.backbone_config is not None
    guess = _constant_guess(labels, targets, np.array(splits.validation["label"][:]))

    splits = splits.encoded(
        lambda batch: {
            "input_ids": tokenize(tokenizer, batch["text"], batch.get("text_pair")),
            "labels": batch["label"],
        }
    )
    defaults = {
        "per_device_train_batch_size": 16 if splits.rows < 2000 else 32 if splits.rows < 20_000 else 128,
        "per_device_eval_batch_size": 256,
        "num_train_epochs": min(max(round(160_000 / splits.rows), 2), 5 if splits.rows > 2000 else 12),
        "learning_rate": 1e-3 if request.model else 3e-3,
        "weight_decay": 0.01,
        "max_grad_norm": 5.0,
        "metric_for_best_model": _BEST_BY[labels.problem_type],
        "greater_is_better": labels.problem_type != REGRESSION,
    }
    if has_backbone:
        defaults |= {
            "per_device_train_batch_size": 16 if splits.rows < 20_000 else 64,
            "num_train_epochs": min(max(round(30_000 / splits.rows), 1), 5),
            "learning_rate": 1e-3,
            "max_grad_norm": 1.0,
        }
    arguments = training_arguments(request, splits.rows, defaults | settings.arguments)

    def figures(prediction: EvalPrediction) -> dict[str, float]:
        scores = score(labels.problem_type, prediction.predictions, prediction.label_ids)
        return {name: value for name, value in scores.items() if name != "confusion_matrix"}

    if recipe["embedding_rate"] is None:
        recipe["embedding_rate"] = _BACKBONE_RATE if has_backbone else _EMBEDDING_RATE
    trainer = ARTreeTrainer(
        model.to(arguments.device),
        arguments,
        data_collator=_collator(tokenizer),
        train_dataset=splits.train,
        eval_dataset=splits.validation,
        processing_class=tokenizer,
        compute_metrics=figures,
        optimizer_cls_and_kwargs=_optimizer(recipe["optimizer"], arguments),
        slow_parts=[model.model.backbone if has_backbone else model.get_input_embeddings()],
        slow_rate=recipe["embedding_rate"],
        max_minutes=request.max_minutes,
    )
    results = train_and_save(trainer, request, checkpoint, splits.rows, Classifier(model, tokenizer).save_pretrained)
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


def _label_units(labels: Labels, values: np.ndarray, chosen: dict[str, Any]) -> dict[str, float]:
    mean, std = (values.mean(), values.std() or 1) if labels.problem_type == REGRESSION else (0, 1)
    return {"label_mean": chosen.get("label_mean", float(mean)), "label_std": chosen.get("label_std", float(std))}


def _balanced_weights(labels: Labels, values: np.ndarray) -> list[float]:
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
    return {
        "majority_accuracy": float((validation == values[counts.argmax()]).reshape(len(validation), -1).all(1).mean())
    }


def _optimizer(name: str, arguments: Any) -> tuple[type[torch.optim.Optimizer], dict[str, Any]]:
    adam = {"betas": (arguments.adam_beta1, arguments.adam_beta2), "eps": arguments.adam_epsilon, "fused": True}
    return _OPTIMIZERS[name], {"lr": arguments.learning_rate} | ({} if name == "adadelta" else adam)


class ARTreeTrainer(BudgetTrainer):
    """Logs the shape of the validation texts' trees: a rising depth means that scores tie, or follow position."""

    def evaluation_loop(self, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        output = super().evaluation_loop(dataloader, *args, **kwargs)
        rows = self.eval_dataset[:_TREES_LOGGED]["input_ids"]
        trees = word_trees(Classifier(self.model, self.processing_class), rows)
        heights = [max(depths(tree.parents), default=0) for tree in trees]
        places = [tree.parents.index(-1) / max(len(tree.parents) - 1, 1) for tree in trees if tree.parents]
        output.metrics.update(
            eval_tree_height=float(np.mean(heights)), eval_root_position=float(np.mean(places or [0]))
        )
        return output


def _collator(tokenizer: PreTrainedTokenizerFast) -> Callable[[list[dict[str, Any]]], dict[str, torch.Tensor]]:
    """Like `DataCollatorWithPadding`, whose checks would take a tenth of each step."""
    return lambda examples: {
        "input_ids": pad([example["input_ids"] for example in examples], tokenizer),
        "labels": torch.tensor([example["labels"] for example in examples]),
    }
