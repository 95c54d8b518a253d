"""What a run of `artree train` is to do: its settings, the model of -m, its teacher, and its rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ...configuration.votes import VOTE_TREE
from ...data.labels import Labels
from ...data.rows import Row
from ...data.source import is_labelled
from ...data.summary import describe_labels
from ...saved.model_files import model_folder
from ...training.examples import Examples
from ...training.run import Fit, Run, process_count
from ..novelty import Novelty
from ..options import ARTreeOptions
from ..votetree.model import VoteModel
from .settings import FitSettings, check_fields, choose_encoder, step_settings
from .targets import Targets, find_labels

if TYPE_CHECKING:
    from ..neural.classifier_teacher import ClassifierTeacher
    from ..neural.encoder_teacher import EncoderTeacher
    from ..neural.torch_model import TorchModel

_MOST_LOGITS = 200_000_000  # rows times labels of a vote-tree. The solver needs about 40 bytes for each.


class Trained(NamedTuple):
    """What each way to fit returns."""

    config: dict[str, Any]
    write: Callable[[Path], None]  # saves the model in a folder
    fit: Fit
    beside: dict[str, float]  # figures to print after the metrics, such as those of a constant guess


class Saved(NamedTuple):
    """The model of -m."""

    model: "VoteModel | TorchModel"
    novelty: Novelty | None


@dataclass(frozen=True)
class Job:
    """All that the three ways to fit start from."""

    options: ARTreeOptions
    settings: FitSettings
    encoder: str
    saved: Saved | None
    examples: Examples
    targets: Targets
    by_steps: bool = False
    classifier_teacher: "ClassifierTeacher | None" = None  # has labelled the examples already
    encoder_teacher: "EncoderTeacher | None" = None

    @classmethod
    def start(cls, run: Run, options: ARTreeOptions, row_weights: Sequence[float] | None) -> "Job":
        """Check all that can be checked, then read the rows, and say what is to be trained."""
        settings, has_pairs = FitSettings.of(options), "text_pair" in run.columns.texts
        saved = _open_saved(options.model, settings) if options.model else None
        saved_config = saved.model.config if saved else None
        encoder, encoder_line = choose_encoder(options, saved_config, has_pairs)
        check_fields(run.source.fields, encoder, saved_config)
        if encoder != VOTE_TREE and settings.steps is None:
            settings = replace(settings, steps=step_settings(options))
        if saved is None and settings.steps is not None:
            settings.steps.check_config(encoder, has_pairs)
        classifier_teacher, encoder_teacher = _open_teachers(options, settings, has_pairs)

        if classifier_teacher is None:
            labels = find_labels(run.source.name, run.rows, options.task, saved_config)
        else:
            labels = classifier_teacher.labels_for(list(filter(is_labelled, run.rows)), saved_config)
        encode = partial(_label_columns, labels, classifier_teacher is not None, row_weights)
        examples = Examples.of(run.source, run.rows, encode, options.seed, options.ignore)
        if not (options.task or classifier_teacher or saved):
            Targets.of(labels, examples.train["label"], {}).refuse_ids()
        if encoder == VOTE_TREE:
            check_size(len(examples.train["text"]), labels)

        is_long_stream = examples.rows > len(examples.train["text"])  # of which only a sample is in memory
        asks_for_steps = bool(options.max_minutes or (settings.steps and settings.steps.asks_for_steps))
        by_steps = encoder != VOTE_TREE or asks_for_steps or is_long_stream or process_count() > 1
        if row_weights is not None and (by_steps or options.teacher):
            raise ValueError("sample_weight is for a vote-tree that is solved, with no steps and no teacher.")
        summary = describe_labels(labels, examples.train["label"]) | {"Encoder": encoder_line}
        if not (by_steps or classifier_teacher):
            summary["Rows"] = examples.description(cross_validates=True)
            if saved and not examples.has_validation_split:
                summary["Rows"] = summary["Rows"].replace("scored by cross-validation", "to correct the model")
        run.start(examples, settings.chosen() | {"encoder_type": encoder}, summary)

        if classifier_teacher is not None:
            examples = classifier_teacher.teach(examples, settings.variations)
        keeps_units = saved_config is not None and Labels.of_model(saved_config).problem_type == labels.problem_type
        targets = Targets.of(labels, examples.train["label"], vars(saved_config) if keeps_units else settings.config)
        return cls(options, settings, encoder, saved, examples, targets, by_steps, classifier_teacher, encoder_teacher)

    def label_fields(self) -> dict[str, Any]:
        """The fields of the config that the labels settle."""
        return self.targets.config_fields(self.settings.config.get("class_weights"), self.options.balanced)


def check_size(rows: int, labels: Labels) -> None:
    """Refuse more than the solver can hold in memory."""
    if rows * len(labels.names) > _MOST_LOGITS:
        raise ValueError(
            f"The data has {rows:,} rows and {len(labels.names):,} labels, and their product may be at most "
            f"{_MOST_LOGITS:,}. With --streaming, a sample is solved and the rest is learned in steps."
        )


def _label_columns(
    labels: Labels, keeps_unlabelled: bool, weights: Sequence[float] | None, row: Row
) -> dict[str, Any] | None:
    """For `Examples.of`. A row without a label is set aside, or kept with None."""
    label = labels.encode_or_none(row)
    if label is None and not keeps_unlabelled:
        return None
    return {"label": label} if weights is None else {"label": label, "weight": weights[row.number]}


def _open_saved(name: str, settings: FitSettings) -> Saved:
    """With the settings laid over its own. A vote-tree as we save it opens without torch."""
    folder = model_folder(name)
    changes = {key: value for key, value in settings.config.items() if key != "class_weights"}
    model: Any = VoteModel.open(folder)
    if model is None or any(getattr(model.config, key, None) != value for key, value in changes.items()):
        from ..neural.torch_model import TorchModel

        model = TorchModel.for_training(folder, changes)
        if model.config.encoder_type == VOTE_TREE:
            model = model.as_vote_tree()
    return Saved(model, Novelty.open(folder))


def _open_teachers(
    options: ARTreeOptions, settings: FitSettings, has_pairs: bool
) -> "tuple[ClassifierTeacher | None, EncoderTeacher | None]":
    """One of them at most."""
    if not options.teacher:
        return None, None
    from ...modeling.devices import chosen_device
    from ..neural.classifier_teacher import ClassifierTeacher, is_classifier
    from ..neural.encoder_teacher import EncoderTeacher

    device = chosen_device(options.device)
    if is_classifier(options.teacher):
        if options.task:
            raise ValueError(f"{options.teacher} is a classifier, which settles the task: leave out --task.")
        return ClassifierTeacher(options.teacher, device), None
    if has_pairs or settings.variations:
        raise ValueError(f"{options.teacher} is not a trained classifier, so it labels neither pairs nor variations.")
    return None, EncoderTeacher(options.teacher, settings.prompt, device)
