"""Fit a classifier step by step with `Trainer`, and calibrate it."""

from functools import partial
from typing import Any

import numpy as np
import torch
from transformers import EvalPrediction, PreTrainedTokenizerFast, TrainingArguments

from ...configuration.names import MULTI, REGRESSION
from ...configuration.votes import VOTE_TREE
from ...metrics.scores import score
from ...modeling.batching import pad
from ...text.limits import tokenize
from ...text.parent_lists import depths
from ...training.arguments import training_arguments
from ...training.examples import Examples, Table
from ...training.run import Fit, Run, is_main_process
from ...training.splits import Splits
from ...training.trainer import BudgetTrainer
from ..training.calibration import best_scale, fit_thresholds, validation_metrics
from ..training.settings import ARTreeSettings
from ..training.targets import as_targets
from .schedules import BackboneSchedule, StepSchedule, VoteSchedule
from .torch_model import TorchModel

_TREES_LOGGED = 128


def fit_by_steps(
    run: Run, settings: ARTreeSettings, classifier: TorchModel, examples: Examples, calibrates: bool
) -> Fit:
    """Train the classifier in place, on the rows that are not held out."""
    config, splits = classifier.config, Splits.of(examples)
    kind = BackboneSchedule if config.backbone_config else StepSchedule
    schedule = (VoteSchedule if config.encoder_type == VOTE_TREE else kind)(classifier, settings)
    schedule.prepare((sample := splits.sample())["text"])

    task, defaults = config.problem_type, schedule.defaults(splits.rows, is_new=not run.options.model)
    names = ("mse", "mae") if task == REGRESSION else ("accuracy", "f1")
    arguments = training_arguments(run, settings, defaults, splits.rows, names)
    trainer = ARTreeTrainer(schedule, arguments, splits, "optim" not in settings.arguments, run=run)
    fit = trainer.fit(splits.rows)
    if not (is_main_process() and calibrates and task != REGRESSION):
        return fit
    model, validation = classifier.model.eval(), trainer.eval_dataset[:]
    logits, targets = (
        classifier.logits(validation["input_ids"]).float().numpy(),
        as_targets(config, validation["labels"]),
    )
    scale = best_scale(task, logits, targets)
    (model.head or model.model.encoder.votes).rescale(scale)
    if task == MULTI:
        fit_thresholds(config, scale * logits, targets, as_targets(config, sample["label"]))
    return fit._replace(metrics=validation_metrics(config, scale * logits, targets))


class ARTreeTrainer(BudgetTrainer):
    """With `own_optimizer` off, the optimizer that the arguments name takes the place of the schedule's."""

    def __init__(
        self, schedule: StepSchedule, arguments: TrainingArguments, splits: Splits, own_optimizer: bool, **kwargs: Any
    ) -> None:
        self.schedule, tokenizer = schedule, schedule.classifier.tokenizer
        splits = splits.encoded(partial(_encode, tokenizer))
        super().__init__(
            schedule.model.to(arguments.device),
            arguments,
            data_collator=partial(_collate, tokenizer),
            train_dataset=splits.train,
            eval_dataset=splits.validation,
            processing_class=tokenizer,
            compute_metrics=self._metrics,
            optimizer_cls_and_kwargs=schedule.optimizer(arguments) if own_optimizer else None,
            rates=schedule.rates(),
            **kwargs,
        )

    def evaluation_loop(self, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        """Reporters also get the trees' shape: a rising depth means that scores tie, or follow position."""
        output = super().evaluation_loop(dataloader, *args, **kwargs)
        if self.args.report_to:
            trees = self.schedule.classifier.trees(self.eval_dataset[:_TREES_LOGGED]["input_ids"])
            heights = [max(depths(tree.parents), default=0) for tree in trees]
            places = [tree.parents.index(-1) / max(len(tree.parents) - 1, 1) for tree in trees if tree.parents]
            output.metrics.update(
                eval_tree_height=float(np.mean(heights)), eval_root_position=float(np.mean(places or [0]))
            )
        return output

    def _metrics(self, prediction: EvalPrediction) -> dict[str, float]:
        found = score(self.model.config.problem_type, prediction.predictions, prediction.label_ids)
        return {name: value for name, value in found.items() if name != "confusion_matrix"}


def _encode(tokenizer: PreTrainedTokenizerFast, batch: Table) -> Table:
    return {"input_ids": tokenize(tokenizer, batch["text"], batch.get("text_pair")), "labels": batch["label"]}


def _collate(tokenizer: PreTrainedTokenizerFast, examples: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    """Like `DataCollatorWithPadding`, whose checks would take a tenth of each step."""
    return {
        "input_ids": pad([example["input_ids"] for example in examples], tokenizer),
        "labels": torch.tensor([example["labels"] for example in examples]),
    }
