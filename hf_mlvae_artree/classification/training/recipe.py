"""The steps of `artree train`: settings, read once, build, fit, save."""

from functools import partial

from transformers import set_seed

from ...configuration.artree import ARTreeConfig
from ...data.source import is_labelled
from ...data.summary import describe_labels
from ...training.examples import Examples, read_rows
from ...training.run import Run
from ..options import ARTreeOptions
from .distillation import Teacher
from .settings import ARTreeSettings, check_config, choose_encoder
from .start import saved_classifier, starting_classifier
from .targets import Targets, find_labels, label_column


def train_classifier(run: Run, options: ARTreeOptions) -> dict[str, float]:
    """Train and save a classifier, and return its validation metrics beside those of a constant guess."""
    settings = ARTreeSettings.of(options, ARTreeConfig)
    saved = saved_classifier(options.model, settings) if options.model else None
    encoder, encoder_line = choose_encoder(options, saved and saved.model.config, "text_pair" in run.columns.texts)
    if saved is None:
        check_config(settings.config | {"encoder_type": encoder, "sentence_pairs": "text_pair" in run.columns.texts})
    teacher = Teacher(options.teacher, settings.device) if options.teacher else None

    rows = read_rows(run.source)
    if teacher is None:
        labels = find_labels(run.source.name, rows, options.task, saved and saved.labels)
    else:
        labels = teacher.labels_for(list(filter(is_labelled, rows)))
    examples = Examples.of(run.source, rows, partial(label_column, labels, teacher is not None), options.seed)
    if not (options.task or teacher or saved):
        Targets.of(labels, examples.train["label"]).refuse_ids()
    summary = describe_labels(labels, examples.train["label"]) | {"Encoder": encoder_line}
    run.start(examples, settings.chosen() | {"encoder_type": encoder}, summary)
    if teacher is not None:
        examples = teacher.teach(examples, settings.variations)

    set_seed(options.seed)
    train = examples.without_held_out()
    targets = Targets.of(labels, train["label"])
    classifier = starting_classifier(options, settings, encoder, train, targets, saved, teacher)

    from .trainer import fit_by_steps  # `Trainer` and `datasets` take seconds to import

    fit = fit_by_steps(run, settings, classifier, examples, targets, saved and saved.labels)

    metrics = run.save(classifier.model.config, classifier.save_pretrained, fit)
    return metrics and metrics | targets.constant_guess(examples.validation["label"])
