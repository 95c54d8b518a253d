"""The third way to fit: step by step with `Trainer`. A vote-tree starts from its solution."""

from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import torch
from transformers import EarlyStoppingCallback, EvalPrediction, PreTrainedTokenizerFast, TrainingArguments

from ...configuration.names import REGRESSION
from ...configuration.votes import VOTE_TREE, needed_format
from ...metrics.scores import score
from ...modeling.batching import pad
from ...text.limits import encode_truncated
from ...text.parent_lists import depths
from ...training.arguments import training_arguments
from ...training.examples import Table
from ...training.run import Run, is_main_process
from ...training.splits import Splits
from ...training.trainer import BudgetTrainer
from ..calibration import best_scale, best_thresholds, validation_metrics
from ..novelty import FEWEST_HELD_OUT, Novelty, Seen, signals
from ..training import vote_trees
from ..training.job import Job, Trained
from ..training.settings import step_settings
from ..votetree.folds import NEVER_SCORED
from .schedules import BackboneSchedule, StepSchedule, VoteSchedule
from .start import starting_network
from .torch_model import TorchModel

_TREES_LOGGED = 128  # validation texts, whose trees' shape goes to the reporters


def fit_by_steps(run: Run, job: Job) -> Trained:
    """Train on the rows that are not held out, keep the best checkpoint, and calibrate it."""
    job, splits = _with_splits(job)
    torch.manual_seed(job.options.seed)
    kind: type[StepSchedule]
    if job.encoder == VOTE_TREE:
        start = vote_trees.correct(job) if job.saved else vote_trees.solve(job)
        run.resolved |= start.record
        classifier, novelty, kind = TorchModel.of_vote_tree(start.model), start.novelty, VoteSchedule
    else:
        classifier, novelty = starting_network(job), None
        kind = BackboneSchedule if classifier.config.backbone_config else StepSchedule

    settings = job.settings.steps or step_settings(job.options)
    schedule = kind(classifier, settings)
    schedule.prepare(job.examples.train["text"])
    names = ("mse", "mae") if job.targets.labels.problem_type == REGRESSION else ("accuracy", "f1")
    defaults = schedule.defaults(splits.rows, is_new=job.saved is None)
    arguments = training_arguments(run, settings.arguments, settings.device, defaults, splits.rows, names)
    trainer = ARTreeTrainer(schedule, arguments, splits, "optim" not in settings.arguments, run=run)
    if settings.patience and arguments.eval_strategy != "no":
        trainer.add_callback(EarlyStoppingCallback(settings.patience))
    fit = trainer.fit(splits.rows)
    classifier.model.eval()

    # A corrected vote-tree keeps its calibration, since corrections are no fair sample of its texts.
    is_correction = job.saved is not None and job.encoder == VOTE_TREE
    if is_main_process() and job.settings.calibrate and not is_correction and "accuracy" in names:
        fit = fit._replace(metrics=_calibrate(classifier, trainer.eval_dataset[:], job))
    if is_main_process() and novelty is not None:
        classifier = replace(classifier, novelty=_measured_again(novelty, classifier, job.examples.validation["text"]))
    beside = job.targets.constant_guess(job.targets.standardised(job.examples.validation["label"]))
    return Trained(classifier.config.to_dict(), classifier.save_pretrained, fit, beside)


def _with_splits(job: Job) -> tuple[Job, Splits]:
    """The job with the held-out rows as its validation split, and with any teacher's labels. Also its datasets."""
    examples, splits = job.examples, Splits.of(job.examples)  # which refuses too few texts before a teacher works
    train = examples.without_held_out()
    groups = list(compress(examples.groups, np.logical_not(examples.held_out)))
    kept = replace(examples, train=train, groups=groups, held_out=[False] * len(groups), has_validation_split=True)
    job = replace(job, examples=kept)
    if job.encoder_teacher is None:
        return job, splits

    rows, targets = vote_trees.solver_rows(job), job.targets
    taught = targets.mean + targets.std * rows.targets_of(np.arange(len(rows.texts)))
    train = {
        "text": rows.texts,
        "label": (taught[:, 0] if targets.labels.problem_type == REGRESSION else taught).tolist(),
    }
    count = len(rows.texts)
    kept = replace(kept, rows=count, train=train, groups=[NEVER_SCORED] * count, held_out=[False] * count)
    return replace(job, examples=kept, encoder_teacher=None), Splits.of(kept)


def _calibrate(classifier: TorchModel, validation: Table, job: Job) -> dict[str, float]:
    """Scale the logits and set any thresholds, in place. Returns the validation metrics after that."""
    labels, model = job.targets.labels, classifier.model
    logits = classifier.logits(validation["input_ids"]).float().numpy()
    targets = job.targets.standardised(validation["labels"])
    scale = best_scale(labels, logits, targets)
    (model.head or model.model.encoder.votes).rescale(scale)
    model.config.update(best_thresholds(labels, scale * logits, targets, job.targets.values))
    model.config.format_version = needed_format(model.config)
    return validation_metrics(model.config, scale * logits, targets)


def _measured_again(novelty: Novelty, classifier: TorchModel, texts: list[str]) -> Novelty | None:
    """The steps have moved the model's confidence, so the validation texts alone show what is usual for it now."""
    if len(texts) < FEWEST_HELD_OUT:
        return None
    outputs = classifier.outputs(texts)
    seen, count = Seen(classifier.token_ids(texts), outputs.states), classifier.config.num_labels
    return Novelty(novelty.profile, signals(novelty.profile, classifier.labels, count, seen, outputs.logits), count)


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
    encodings, is_truncated = encode_truncated(tokenizer, batch["text"], batch.get("text_pair"))
    return {
        "input_ids": [encoding.ids for encoding in encodings],
        "labels": batch["label"],
        "truncated_to": [tokenizer.model_max_length if is_cut else 0 for is_cut in is_truncated],
    }


def _collate(tokenizer: PreTrainedTokenizerFast, examples: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    """Like `DataCollatorWithPadding`, whose checks would take a tenth of each step."""
    return {
        "input_ids": pad([example["input_ids"] for example in examples], tokenizer),
        "labels": torch.tensor([example["labels"] for example in examples]),
    }
