"""The steps of `artree train`: settings, read once, build, fit, save."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np
from transformers import AutoConfig

from ...configuration.artree import ARTreeConfig
from ...configuration.names import REGRESSION
from ...configuration.votes import VOTE_TREE
from ...data.source import is_labelled
from ...data.summary import describe_labels
from ...training.examples import Examples, Table
from ...training.run import Fit, Run, process_count
from ..neural.distillation import ClassifierTeacher
from ..neural.teachers import EncoderTeacher
from ..neural.torch_model import TorchModel
from ..options import ARTreeOptions
from ..verdicts import DecisionRule
from ..votetree.fitting import VoteFit
from .settings import ARTreeSettings, check_config, check_fields, choose_encoder
from .start import saved_classifier, starting_classifier
from .targets import Targets, as_targets, find_labels, label_column

logger = logging.getLogger(__name__)


def train_classifier(run: Run, options: ARTreeOptions) -> dict[str, float]:
    """Train and save a classifier, and return its validation metrics beside those of a constant guess."""
    settings, has_pairs = ARTreeSettings.of(options, ARTreeConfig), "text_pair" in run.columns.texts
    saved = saved_classifier(options.model, settings) if options.model else None
    encoder, encoder_line = choose_encoder(options, saved and saved.config, has_pairs)
    check_fields(run.source.fields, encoder, saved and saved.config)
    if saved is None:
        check_config(settings.config | {"encoder_type": encoder, "sentence_pairs": has_pairs})
    teacher = _open_teacher(options, settings, has_pairs)
    expert = teacher if isinstance(teacher, ClassifierTeacher) else None

    if expert is None:
        labels = find_labels(run.source.name, run.rows, options.task, saved and saved.config)
    else:
        labels = expert.labels_for(list(filter(is_labelled, run.rows)))
    examples = Examples.of(run.source, run.rows, partial(label_column, labels, expert is not None), options.seed)
    if not (options.task or expert or saved):
        Targets.of(labels, examples.train["label"]).refuse_ids()
    has_more = examples.rows > len(examples.held_out)  # a stream, of which only a sample is in memory
    by_steps = bool(
        encoder != VOTE_TREE or settings.asks_for_steps or options.max_minutes or has_more or process_count() > 1
    )
    summary = describe_labels(labels, examples.train["label"]) | {"Encoder": encoder_line}
    if not (by_steps or expert):
        summary["Rows"] = examples.description(cross_validates=True)
    run.start(examples, settings.chosen() | {"encoder_type": encoder}, summary)

    if expert is not None:
        examples = expert.teach(examples, settings.variations)
    train = examples.without_held_out() if by_steps else examples.train
    targets = Targets.of(labels, train["label"])
    if isinstance(teacher, EncoderTeacher):
        others = examples.unlabelled.get("text", [])
        train = {"text": train["text"] + others, "label": train["label"] + [None] * len(others)}
    classifier = starting_classifier(options, settings, encoder, train, run.source.fields, targets, saved, expert)
    config, labeller = classifier.config, None
    if isinstance(teacher, EncoderTeacher):
        labeller = teacher.labeller(labels.problem_type, train["text"], as_targets(config, train["label"]))

    calibrates, scored = settings.calibrate, as_targets(config, examples.validation["label"])
    if encoder == VOTE_TREE:
        validation = examples.validation if by_steps or not any(examples.held_out) else None
        solving = VoteFit(classifier, settings, train, validation, options.seed)
        solved = solving.run(
            expert is None, labeller, added=config.num_labels - (saved or classifier).config.num_labels
        )
        fit, scored = Fit(solved.metrics, len(train["text"])), solved.scored
        run.resolved |= solved.choices
        calibrates &= not solving.is_correction
        if saved is not None and solving.is_correction and not any(examples.held_out):
            _log_changes(saved, classifier, examples.validation)
    if by_steps:
        from ..neural.trainer import fit_by_steps  # `Trainer` and `datasets` take seconds to import

        if labeller is not None:
            taught = config.label_mean + config.label_std * labeller(np.ones((len(train["text"]), 1), bool))[:, 0]
            train["label"] = (taught[:, 0] if labels.problem_type == REGRESSION else taught).tolist()
            examples = replace(examples, rows=len(taught), train=train, held_out=[False] * len(taught))
        fit = fit_by_steps(run, settings, classifier, examples, calibrates)

    metrics = run.save(config, classifier.save_pretrained, fit)
    return metrics and metrics | targets.constant_guess(config, scored)


def _open_teacher(
    options: ARTreeOptions, settings: ARTreeSettings, has_pairs: bool
) -> ClassifierTeacher | EncoderTeacher | None:
    if not options.teacher:
        return None
    if any(
        "SequenceClassification" in name for name in AutoConfig.from_pretrained(options.teacher).architectures or ()
    ):
        if options.task:
            raise ValueError(f"{options.teacher} is a classifier, which settles the task: leave out --task.")
        return ClassifierTeacher(options.teacher, settings.device)
    if has_pairs or settings.variations:
        raise ValueError(f"{options.teacher} is not a trained classifier, so it labels neither pairs nor variations.")
    return EncoderTeacher(options.teacher, settings.device)


def _log_changes(before: TorchModel, after: TorchModel, validation: Table) -> None:
    """Say how well each label of the validation split is found, before a correction and after it."""
    true, columns = as_targets(after.config, validation["label"]) > 0.5, []
    if after.config.problem_type == REGRESSION:
        return
    for model in (before, after):
        marks = DecisionRule.of_model(model.config).marks(model.text_logits(validation["text"], None)[0])
        marks = np.pad(marks, ((0, 0), (0, true.shape[1] - marks.shape[1])))
        columns.append((marks & true).sum(0) / true.sum(0).clip(min=1))
    rows = zip(after.labels.names, true.sum(0), *columns, strict=True)
    lines = [
        f"  {name!r}: {old:.3f} before, {new:.3f} after ({count:,} texts)" for name, count, old, new in rows if count
    ]
    logger.info("\n".join(["Recall of each label on validation:", *lines]))
