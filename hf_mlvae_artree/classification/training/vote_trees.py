"""The two ways to fit that need no torch: solve a new vote-tree, and correct a saved one."""

import logging
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer

from ...data.corpus import STREAM_SAMPLE
from ...text import word_pieces
from ...text.ignoring import ignore_in, without_ignored
from ...training.run import Fit
from ..novelty import Novelty
from ..votetree import corrections, solving
from ..votetree.folds import NEVER_SCORED, Rows
from ..votetree.model import VoteModel
from ..votetree.problem import Problem, StatesOf, read_texts, with_recurring_pairs
from ..votetree.profiles import corrected_novelty, new_novelty
from ..votetree.start import on_word_pieces
from ..votetree.tables import PretrainedVectors, VectorFile, is_english, is_vector_file, package_table
from ..votetree.vocabulary import as_text, meanings, new_embeddings, new_tokenizer
from .job import Job, Trained

logger = logging.getLogger(__name__)

_LEARNED_TOKENS = 8000  # at most, beside those of the pretrained table
_WIDEST = 300  # embeddings. A wider table is reduced.
_TEACHER_SHARE = 0.18  # of the embeddings' width, for what a classifier as the teacher makes of each token


class Vocabulary(NamedTuple):
    """What a new classifier without a backbone starts from."""

    tokenizer: Tokenizer
    embeddings: np.ndarray
    is_pretrained: bool
    is_english: bool


class FittedVoteTree(NamedTuple):
    """What both ways return."""

    model: VoteModel
    novelty: Novelty | None
    fit: Fit
    beside: dict[str, float]
    record: dict[str, Any]  # the choices that the fit made

    def trained(self) -> Trained:
        """To be saved as it is."""
        return Trained(self.model.saved_config(), self._write, self.fit, self.beside)

    def _write(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        if self.novelty is not None:
            self.novelty.save(folder)


def solve(job: Job) -> FittedVoteTree:
    """A new vote-tree: rows to features, cross-validation, the fit, calibration."""
    rows = solver_rows(job)
    problem, use_factors = new_problem(job, rows)
    solved = solving.solve(problem, rows, use_factors, job.settings.calibrate, job.options.seed)
    if not solved.metrics:
        logger.warning(
            "Nothing was measured, and the probabilities are not calibrated: most labels have only one text, or only "
            "near copies of one. Add more texts, or a validation split."
        )
    novelty = new_novelty(solved.model, problem.texts, rows, solved.held_out)
    fit = Fit(solved.metrics, len(rows.texts))
    return FittedVoteTree(solved.model, novelty, fit, job.targets.constant_guess(solved.scored), solved.record)


def correct(job: Job) -> FittedVoteTree:
    """The vote-tree of -m, with the same solver's small change to its logits."""
    assert job.saved is not None and isinstance(job.saved.model, VoteModel)
    saved, rows = job.saved.model, solver_rows(job)
    model = corrections.with_labels(saved, job.targets.labels)
    model = _ignoring(model.with_config(class_weights=job.label_fields()["class_weights"]), job.options.ignore)
    added = model.config.num_labels - saved.config.num_labels
    states_of = _states_of(model, job.options.device)
    corrected = corrections.correct(model, rows, added, job.settings.most_pairs, states_of, job.options.seed)
    novelty = job.saved.novelty and corrected_novelty(job.saved.novelty, corrected.model, corrected.texts, rows)
    return FittedVoteTree(corrected.model, novelty, Fit(corrected.metrics, len(rows.texts)), corrected.outcome, {})


def solver_rows(job: Job) -> Rows:
    """The examples as arrays. A sentence encoder as the teacher adds the rows that have no label."""
    examples, targets = job.examples, job.targets
    texts, labels, groups = examples.train["text"], examples.train["label"], examples.groups
    others = examples.unlabelled.get("text", []) if job.encoder_teacher else []
    validation = examples.validation if examples.has_validation_split else {"text": [], "label": []}
    rows = Rows(
        texts=texts + others,
        targets=targets.standardised(labels + [None] * len(others)),
        groups=np.array(groups + [NEVER_SCORED] * len(others)),
        weights=np.array(examples.train.get("weight") or np.ones(len(texts) + len(others)), np.float32),
        validation_texts=validation["text"],
        validation_targets=targets.standardised(validation["label"]),
    )
    if job.encoder_teacher is None:
        return rows
    return replace(rows, teacher=job.encoder_teacher.labeller(targets.labels, rows.texts, rows.targets))


def new_problem(job: Job, rows: Rows) -> tuple[Problem, bool | None]:
    """That of a model without votes, and whether it is to get the grammar. None leaves that to the rows."""
    options, settings = job.options, job.settings
    config = settings.config | job.label_fields() | {"fields": list(job.examples.source.fields)}
    if options.backbone:
        from ..neural.backbone import on_backbone

        model, may_have_grammar = on_backbone(options.backbone, settings.prompt, config, options.seed), False
    else:
        vocabulary = new_vocabulary(job, rows.texts)
        model = on_word_pieces(vocabulary.tokenizer, vocabulary.embeddings, config, options.seed)
        may_have_grammar = vocabulary.is_english
    model = _ignoring(model, options.ignore)
    texts = read_texts(model, rows.texts, rows.validation_texts, _states_of(model, options.device))
    if texts.states is not None:
        model = model.centred_on(texts.states[: len(rows.texts)])
    problem = Problem(with_recurring_pairs(model, texts, settings.most_pairs), texts)
    return problem, settings.config.get("use_factors") if may_have_grammar else False


def new_vocabulary(job: Job, texts: list[str]) -> Vocabulary:
    """A token for each frequent word of the texts, and for those that have a pretrained vector."""
    options, config = job.options, job.settings.config
    sample = texts[:: 1 + len(texts) // STREAM_SAMPLE]
    counts = word_pieces.count_words(without_ignored(sample, options.ignore))
    table = _pretrained_vectors(options.embeddings, counts)
    width = config.get("embedding_size") or min(table.table.shape[1], _WIDEST)
    # The package's tables are for their own width, and not for the paper's settings.
    is_pretrained = bool(options.embeddings) or not (options.preset or width != table.table.shape[1])
    vectors = table if is_pretrained else None
    tokenizer = new_tokenizer(counts, vectors, job.settings.pretrained_words, config.get("vocab_size", _LEARNED_TOKENS))
    taught, taught_width = None, round(_TEACHER_SHARE * width)
    if job.classifier_teacher is not None and taught_width:  # it knows what rare words mean for this task
        taught = job.classifier_teacher.word_vectors(list(map(as_text, meanings(tokenizer))), taught_width)
    embeddings = new_embeddings(tokenizer, width, vectors, options.seed, taught)
    return Vocabulary(tokenizer, embeddings, is_pretrained, is_english(counts))


def _pretrained_vectors(source: str | None, counts: Counter[str]) -> PretrainedVectors:
    if not source:
        return package_table(counts)
    if is_vector_file(source):
        return VectorFile(Path(source))
    from ..neural.model_table import ModelTable

    return ModelTable.from_pretrained(source)


def _ignoring(model: VoteModel, entries: Any) -> VoteModel:
    """This changes the model's tokenizer in place."""
    if not entries:
        return model
    if model.has_backbone:
        from ..neural.backbone import ignore_on_backbone

        ignore_on_backbone(model, entries)
        return model
    ignore_in(model.tokenizer, model.tokenizer_config, entries)
    return model.with_constants(silent_token=model.tokenizer.token_to_id(word_pieces.UNKNOWN))


def _states_of(model: VoteModel, device: str | None) -> StatesOf:
    if not model.has_backbone:
        return lambda texts: None
    from ...modeling.devices import chosen_device
    from ..neural.backbone import mean_states

    return partial(mean_states, model, chosen_device(device))
