"""Fit a classifier step by step with `Trainer`, and calibrate it."""

from functools import partial
from typing import Any

import numpy as np
import torch
from transformers import EvalPrediction, PreTrainedTokenizerFast, TrainingArguments

from ...configuration.names import MULTI, REGRESSION
from ...configuration.votes import VOTE_TREE
from ...data.labels import Labels
from ...metrics.scores import score
from ...modeling.artree.objectives import make_objective
from ...modeling.batching import pad
from ...text.flat_tokens import FlatTokenizer
from ...text.limits import tokenize
from ...text.parent_lists import depths
from ...training.arguments import training_arguments
from ...training.examples import Examples, Table
from ...training.run import Fit, Run, is_main_process
from ...training.splits import Splits
from ...training.trainer import BudgetTrainer
from ..torch_model import TorchModel
from .calibration import Calibration
from .plans import BackbonePlan, Plan
from .settings import ARTreeSettings
from .targets import Targets
from .vote_plan import VotePlan

_TREES_LOGGED = 128


def fit_by_steps(
    run: Run,
    settings: ARTreeSettings,
    classifier: TorchModel,
    examples: Examples,
    targets: Targets,
    saved_labels: Labels | None,
) -> Fit:
    """Train the classifier in place, on the rows that are not held out. `saved_labels` are those of -m, if any."""
    config, splits, is_new = classifier.model.config, Splits.of(examples), saved_labels is None
    kind = VotePlan if config.encoder_type == VOTE_TREE else BackbonePlan if config.backbone_config else Plan
    plan = kind(classifier, settings)
    plan.prepare(splits.sample()["text"], is_new)
    if kind is VotePlan and config.problem_type == MULTI and saved_labels != targets.labels:
        # Most labels are mostly absent. Unless the base says so from the start, every word learns to.
        rates = torch.from_numpy(targets.class_counts() / (len(targets.values) + 1)).float()
        classifier.model.last_layer.adjust(1, rates.logit())

    metrics = ("mse", "mae") if config.problem_type == REGRESSION else ("accuracy", "f1")
    arguments = training_arguments(run, settings, plan.defaults(splits.rows, is_new), splits.rows, metrics)
    trainer = ARTreeTrainer(plan, arguments, splits, "optim" not in settings.arguments, run=run)
    fit = trainer.fit(splits.rows)
    plan.finish()
    if is_main_process() and settings.calibrate and config.problem_type != REGRESSION:
        return fit._replace(metrics=_calibrate(plan, targets, trainer.eval_dataset[:]))
    return fit


def _calibrate(plan: Plan, targets: Targets, validation: Table) -> dict[str, float]:
    """Returns the validation metrics of the calibrated model."""
    config = plan.model.eval().config
    logits, labels = plan.classifier.logits(validation["input_ids"]).float(), torch.tensor(validation["labels"])
    leans = plan.leans_to_rare_classes and config.class_weights is None
    calibration = Calibration.fit(config.problem_type, logits, labels, targets.class_counts() if leans else None)
    calibration.apply(plan.model)
    logits = calibration.of(logits)
    loss = make_objective(config, labels, logits).loss(logits).mean().item()
    return {"loss": loss} | headline_metrics(config.problem_type, logits.numpy(), labels.numpy())


class ARTreeTrainer(BudgetTrainer):
    """Trains by a plan. With `own_optimizer` off, the one that the arguments name takes the place of the plan's."""

    def __init__(
        self, plan: Plan, arguments: TrainingArguments, splits: Splits, own_optimizer: bool, **kwargs: Any
    ) -> None:
        self.plan, tokenizer = plan, plan.classifier.tokenizer
        splits = splits.encoded(partial(_encode, tokenizer, FlatTokenizer.of(tokenizer)))
        super().__init__(
            plan.model.to(arguments.device),
            arguments,
            data_collator=partial(_collate, tokenizer),
            train_dataset=splits.train,
            eval_dataset=splits.validation,
            processing_class=tokenizer,
            compute_metrics=self._metrics,
            optimizer_cls_and_kwargs=plan.optimizer(arguments) if own_optimizer else None,
            rates=plan.rates(),
            **kwargs,
        )

    def training_step(self, *args: Any, **kwargs: Any) -> torch.Tensor:
        self.plan.advance(self.progress)
        return super().training_step(*args, **kwargs)

    def evaluation_loop(self, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        """Reporters also get the trees' shape: a rising depth means that scores tie, or follow position."""
        output = super().evaluation_loop(dataloader, *args, **kwargs)
        if self.args.report_to:
            trees = self.plan.classifier.trees(self.eval_dataset[:_TREES_LOGGED]["input_ids"])
            heights = [max(depths(tree.parents), default=0) for tree in trees]
            places = [tree.parents.index(-1) / max(len(tree.parents) - 1, 1) for tree in trees if tree.parents]
            output.metrics.update(
                eval_tree_height=float(np.mean(heights)), eval_root_position=float(np.mean(places or [0]))
            )
        return output

    def _metrics(self, prediction: EvalPrediction) -> dict[str, float]:
        return headline_metrics(self.plan.classifier.labels.problem_type, prediction.predictions, prediction.label_ids)


def headline_metrics(problem_type: str, logits: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Those that are one number each."""
    return {name: value for name, value in score(problem_type, logits, labels).items() if name != "confusion_matrix"}


def _encode(tokenizer: PreTrainedTokenizerFast, flat: FlatTokenizer, batch: Table) -> Table:
    if flat.by_chunks and "text_pair" not in batch:
        start, end = tokenizer.bos_token_id, tokenizer.eos_token_id
        rows = [[start, *ids, end] for ids in flat.reporting(batch["text"]).rows()]
    else:
        rows = tokenize(tokenizer, batch["text"], batch.get("text_pair"))
    return {"input_ids": rows, "labels": batch["label"]}


def _collate(tokenizer: PreTrainedTokenizerFast, examples: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    """Like `DataCollatorWithPadding`, whose checks would take a tenth of each step."""
    return {
        "input_ids": pad([example["input_ids"] for example in examples], tokenizer),
        "labels": torch.tensor([example["labels"] for example in examples]),
    }
