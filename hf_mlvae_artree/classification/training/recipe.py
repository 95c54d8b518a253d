"""The steps of `artree train`: read, build, fit, calibrate, save."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import datasets
import torch
from transformers import set_seed

from ...configuration.artree import ARTreeConfig
from ...configuration.names import MULTI, REGRESSION
from ...configuration.votes import VOTE_TREE
from ...data.corpus import to_dataset
from ...data.source import Source
from ...modeling.artree.models import ARTreeForSequenceClassification
from ...modeling.artree.objectives import make_objective
from ...training.folder import Folder
from ...training.loading import load
from ...training.request import Request
from ...training.run import Fit, Run
from ...training.settings import Settings
from ...training.splits import Splits, train_split
from ..torch_model import TorchModel
from .calibration import Calibration
from .distillation import Teacher
from .embeddings import WordVectors
from .plans import BackbonePlan, Plan
from .settings import Pretrained, Recipe, default_encoder, idle_settings
from .start import new_classifier, on_backbone, refitted, starting_vectors
from .task import Task
from .trainer import ARTreeTrainer, headline_figures
from .vote_plan import VotePlan

logger = logging.getLogger(__name__)


def train(source: Source, request: Request, folder: Folder) -> dict[str, float]:
    """Train a classifier on `source`, and return its validation figures beside those of a constant guess."""
    settings, task_name = _with_own_smoothing(Settings.of(request, ARTreeConfig, Recipe)), request.options.get("task")
    pretrained = Pretrained(*map(request.options.get, Pretrained._fields))
    pretrained.check(source.streaming, task_name)
    run = Run.begin(request, source, settings, folder)
    builder = Builder(settings, pretrained, "preset" in request.options, run.device)

    if builder.teacher is not None:
        task = Task.of_teacher(source, builder.teacher, settings.recipe.variations, run.seed)
    else:
        task = Task.of_data(source, task_name, builder.saved and builder.saved.labels, run.seed)

    plan = builder.plan(task, run.seed)
    settings.refuse(idle_settings(plan.model.config, pretrained, builder.vectors is not None))
    trainer = _trainer(run, settings, plan, task.splits, is_new=not pretrained.model)
    refits = _refits(run, settings, plan, source, trainer, task.splits.rows, is_taught=builder.teacher is not None)
    fit = run.fit(trainer, task.splits.rows)
    plan.finish()

    calibration = None
    if fit.is_main and settings.recipe.calibrate and task.labels.problem_type != REGRESSION:
        calibration, figures = _calibration(plan, task, trainer.eval_dataset)
        fit = fit._replace(figures=figures)
    if refits and not fit.interrupted:
        plan, fit = _refit(run, builder, replace(task, splits=_with_held_out(source, task)), plan, fit)
    if calibration is not None:
        calibration.apply(plan.model)

    figures = run.save(fit, plan.classifier.save_pretrained)
    return figures and figures | task.constant_guess()


@dataclass(frozen=True)
class Builder:
    """Makes the untrained model, the same each time. A resumed run makes it again, and `Trainer` fills it in."""

    settings: Settings[Recipe]
    pretrained: Pretrained
    is_preset: bool
    device: torch.device

    @cached_property
    def teacher(self) -> Teacher | None:
        """That of --teacher."""
        return Teacher(self.pretrained.teacher, self.device) if self.pretrained.teacher else None

    @cached_property
    def saved(self) -> TorchModel | None:
        """That of -m, with the settings laid over its own."""
        name, values = self.pretrained.model, dict(self.settings.config)
        values.pop("class_weights", None)
        return TorchModel(*load(ARTreeForSequenceClassification, name, "cpu", **values)) if name else None

    @cached_property
    def vectors(self) -> WordVectors | None:
        """Those that new embeddings start from."""
        if self.pretrained.model or self.pretrained.backbone:
            return None
        return starting_vectors(self.pretrained.embeddings, self.settings.config, self.is_preset)

    def plan(self, task: Task, seed: int) -> Plan:
        """The model for this task, ready to train."""
        set_seed(seed)
        classifier = self._classifier(task)
        config = classifier.model.config
        kind = VotePlan if config.encoder_type == VOTE_TREE else BackbonePlan if config.backbone_config else Plan
        plan = kind(classifier, self.settings.recipe)
        plan.prepare(task.sample["text"], is_new=self.saved is None)
        is_new_head = self.saved is None or self.saved.labels != task.labels
        if config.encoder_type == VOTE_TREE and config.problem_type == MULTI and is_new_head:
            # Most labels are mostly absent. Unless the base says so from the start, every word learns to.
            rates = torch.from_numpy(task.class_counts() / (len(task.targets) + 1)).float()
            classifier.model.last_layer.adjust(1, rates.logit())
        return plan

    def _classifier(self, task: Task) -> TorchModel:
        chosen, backbone = self.settings.config, self.pretrained.backbone
        fitted, units = task.config_values(chosen.get("class_weights")), task.units(chosen)
        if self.saved is not None:
            return refitted(self.saved, task.labels, fitted, units)
        encoder = default_encoder(chosen, fitted["sentence_pairs"], bool(backbone))
        values = {"encoder_type": encoder} | chosen | fitted | units
        if values["encoder_type"] == VOTE_TREE:
            values = VotePlan.config_defaults(task.splits.rows, len(task.labels.names)) | values
        if backbone:
            return on_backbone(backbone, values)
        texts = task.sample["text"] + task.sample.get("text_pair", [])
        return new_classifier(texts, values, self.vectors, self.settings.recipe.pretrained_words, self.teacher)


def _with_own_smoothing(settings: Settings[Recipe]) -> Settings[Recipe]:
    """`Trainer`'s label smoothing would keep the labels from the tree, so the model's own takes its place."""
    share = settings.arguments.pop("label_smoothing_factor", 0)
    if share and settings.config.setdefault("label_smoothing", share) != share:
        raise ValueError("label_smoothing and label_smoothing_factor are one setting: give one of them.")
    return settings


def _trainer(
    run: Run, settings: Settings[Recipe], plan: Plan, splits: Splits, is_new: bool, **fixed: Any
) -> ARTreeTrainer:
    if "optim" in settings.arguments:
        settings.refuse([("optimizer", "optim names the optimizer")])
    elif settings.recipe.optimizer == "adadelta":
        settings.refuse([("adam_beta1 adam_beta2 adam_epsilon", "the optimizer is adadelta")])
    figures = ("mse", "mae") if plan.model.config.problem_type == REGRESSION else ("accuracy", "f1")
    arguments = run.arguments(settings, plan.defaults(splits.rows, is_new), splits.rows, figures)
    for name, value in fixed.items():
        setattr(arguments, name, value)
    own_optimizer = "optim" not in settings.arguments
    return ARTreeTrainer(plan, arguments, splits, own_optimizer, folder=run.folder, max_minutes=run.max_minutes)


def _calibration(plan: Plan, task: Task, validation: datasets.Dataset) -> tuple[Calibration, dict[str, float]]:
    """With the validation figures of the calibrated model."""
    config, columns = plan.model.eval().config, validation[:]
    logits, labels = plan.classifier.logits(columns["input_ids"]).float(), torch.tensor(columns["labels"])
    leans = plan.leans_to_rare_classes and config.class_weights is None
    calibration = Calibration.fit(config.problem_type, logits, labels, task.class_counts() if leans else None)
    logits = calibration.of(logits)
    loss = make_objective(config, labels, logits).loss(logits).mean().item()
    return calibration, {"loss": loss} | headline_figures(config.problem_type, logits.numpy(), labels.numpy())


def _refits(
    run: Run, settings: Settings[Recipe], plan: Plan, source: Source, trainer: ARTreeTrainer, rows: int, is_taught: bool
) -> bool:
    """Whether to train once more, with the rows that were held out."""
    is_plain = not (source.streaming or run.max_minutes or is_taught or trainer.args.world_size > 1)
    if "validation" in source.splits or not is_plain:
        reason = "it is for rows that were held out, with one process and no stream, teacher or time limit"
        settings.refuse([("refit", reason)])
        return False
    return rows <= plan.most_rows_to_refit if settings.recipe.refit is None else settings.recipe.refit


def _with_held_out(source: Source, task: Task) -> Splits:
    train = to_dataset(source, train_split(source), task.labels)
    return Splits(train, task.splits.validation, len(train))


def _refit(run: Run, builder: Builder, task: Task, first: Plan, fit: Fit) -> tuple[Plan, Fit]:
    """It keeps no checkpoints: a killed run resumes from the first model's last one, and Ctrl-C keeps that model."""
    logger.info(f"Training again on all {task.splits.rows:,} texts. The figures are those of the first model.")
    plan = builder.plan(task, run.seed)
    quiet = {"eval_strategy": "no", "save_strategy": "no", "load_best_model_at_end": False, "report_to": []}
    trainer = _trainer(run, builder.settings, plan, task.splits, builder.saved is None, **quiet)
    trainer.train()
    plan.finish()
    if trainer.budget.interrupted:
        return first, fit._replace(interrupted=True)
    return plan, fit._replace(model=plan.model, rows=task.splits.rows, step=trainer.state.global_step)
