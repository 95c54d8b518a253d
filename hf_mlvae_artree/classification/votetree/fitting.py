"""Solve a vote-tree: choose its settings by cross-validation, fit it to all rows, and calibrate it."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from ...configuration.names import MULTI, REGRESSION, SINGLE
from ...configuration.votes import PAIR_BASE
from ...text.flat_tokens import FlatTokenizer, FlatTokens
from ...text.private import without_private
from ...training.examples import Table, rank
from ..neural.torch_model import TorchModel
from ..training.calibration import best_scale, fit_thresholds, new_label_lift, validation_metrics
from ..training.embeddings import polarities, spellings
from ..training.settings import ARTreeSettings
from ..training.targets import as_targets
from .features import Solution
from .grammar import grammar_taps
from .problem import FINE, ROUGH, Hyperparameters, Labeller, Problem, Trial, calibrated_losses, choose
from .runtime import VoteTable
from .solver import losses, predicted
from .weights import VoteWeights

_STRENGTH, _HIDDEN_WEIGHT, _PAIR_WEIGHT = 2.0, 0.6, 0.7  # where the search begins
_BALANCE = 0.3  # a class weighs its rarity to this power, where --balanced has the power 1
_ENOUGH_SCORED, _ENOUGH_VALIDATION = 3000, 200  # rows to choose by, and rows of a validation split to calibrate on
_MANY_ROWS = 20_000  # from which such a validation split serves alone, since each fold costs a long fit
_PAIR_NUMBERS, _MOST_PAIRS = 2**20, 2**18  # pairs times labels, and pairs
_REHEARSED, _REHEARSAL_WEIGHT, _CORRECTING = 1500, 0.5, 15.0
_ABOUT_SENTIMENT = 0.3  # the correlation of a label with its texts' polarity


class Solved(NamedTuple):
    """What solving came to."""

    metrics: dict[str, float]  # on the validation split, or without one on the rows that the folds held out
    scored: np.ndarray  # the targets of those rows
    choices: dict[str, Any]


class Folds(NamedTuple):
    """Which rows each fit trains on, and which are scored by a fit that has not seen them or a copy of them."""

    trains: np.ndarray  # (rows, folds)
    scored: np.ndarray  # rows
    scored_by: np.ndarray  # for each of those, its fold

    @classmethod
    def deal(cls, texts: list[str], targets: np.ndarray, seed: int, parts: int, used: int) -> "Folds":
        """Deal the labelled rows into parts with equal shares of each label, and hold out `used` of them in turn."""
        ranks = [rank({"text": text}, seed) for text in texts]
        firsts = {ranks[row]: row for row in reversed(np.flatnonzero(~np.isnan(targets[:, 0])).tolist())}
        kinds = targets.argmax(1) if targets.shape[1] > 1 else targets[:, 0]
        ordered = sorted(firsts, key=lambda key: (kinds[firsts[key]], key))
        part_of = {key: place % parts for place, key in enumerate(ordered)}
        part = np.array([part_of.get(key, parts) for key in ranks])
        scored = np.array(sorted(row for row in firsts.values() if part[row] < used), np.int64)
        return cls(part[:, None] != np.arange(used), scored, part[scored])

    def logits(self, trial: Trial) -> np.ndarray:
        """(scored, labels)."""
        return trial.logits[self.scored, self.scored_by]


class VoteFit:
    """Adds a solution to a vote-tree's weights, in place.

    A model that has votes already keeps them. It learns only a correction, and meanwhile rehearses its own answers on
    texts that are made up from its pairs, since it stores no rows.

    Args:
        classifier: A new model, or one to correct.
        train: Its rows. A `labeller` gives the targets of those whose label is None.
        validation: Rows to score and not to learn from, if any.
    """

    def __init__(
        self, classifier: TorchModel, settings: ARTreeSettings, train: Table, validation: Table | None, seed: int
    ) -> None:
        self.model, self.settings, self.seed = classifier.model.eval(), settings, seed
        self.config, self.encoder = self.model.config, self.model.model.encoder
        self.tokenizer, self.spellings = FlatTokenizer.of(classifier.tokenizer), spellings(classifier.tokenizer)
        self.is_correction = bool(self.encoder.votes.output.weight.any() or self.encoder.votes.token_rows.weight.any())
        self.texts, validation = train["text"], validation or {"text": [], "label": []}
        self.task, self.rows = self.config.problem_type, len(self.texts)
        self.validation = np.arange(self.rows, self.rows + len(validation["text"]))

        made_up = self._made_up_texts(classifier.tokenizer) if self.is_correction else []
        tokens = self.tokenizer([*self.texts, *validation["text"], *made_up])
        self._add_pairs(tokens)
        self.table = VoteTable(VoteWeights.of(self.model, self.tokenizer))
        self.targets = as_targets(self.config, [*train["label"], *validation["label"], *[None] * len(made_up)])
        weights = self._row_weights(len(made_up))
        self.problem = Problem(self.table, self.table.words(tokens), self.spellings, weights)
        if made_up:
            self.targets[-len(made_up) :] = predicted(self.task, self.problem.offsets[-len(made_up) :, 0])

    def run(self, cross_validates: bool = True, labeller: Labeller | None = None, added: int = 0) -> Solved:
        """Without `cross_validates`, only the validation rows choose and calibrate. The last `added` labels are new."""
        labelled = int((~np.isnan(self.targets[: self.rows, 0])).sum())
        parts = max(min(_ENOUGH_SCORED * 2 // len(self.targets), 10), 4, labelled // _ENOUGH_SCORED)
        cross_validates &= labelled < _MANY_ROWS or len(self.validation) < _ENOUGH_VALIDATION
        used = min(-(-_ENOUGH_SCORED * parts // labelled), parts, labelled) * cross_validates
        folds = self.folds(parts, used)
        best = self.choose(folds, labeller)
        everything = self.folds(1, 0)
        final = self.problem.solver(everything.trains, self._targets(everything, labeller), FINE)(best.choices)

        logits, targets = folds.logits(best), self.targets[folds.scored]
        is_given = np.isin(folds.scored, self.validation)
        logits[is_given] = final.logits[folds.scored[is_given], 0]
        # A validation split may differ from the training rows, and then it shows better what the model will meet.
        fitted = is_given if is_given.sum() >= _ENOUGH_VALIDATION else slice(None)
        calibrates = self.settings.calibrate and self.task != REGRESSION and not self.is_correction
        scale = best_scale(self.task, logits[fitted], targets[fitted]) if calibrates else 1.0
        if calibrates and self.task == MULTI:
            fit_thresholds(self.config, scale * logits, targets, np.nan_to_num(self.targets[: self.rows], nan=1))
        solution = final.kernel.solution(final.coefficients)
        if added and self.is_correction and self.task == SINGLE:
            lift = new_label_lift(logits, targets, added)
            logits[:, -added:] += lift
            solution.base[-added:] += lift
        self._store(self.model, solution, best.choices, scale)
        shown = is_given if is_given.any() else slice(None)
        metrics = validation_metrics(self.config, scale * logits[shown], targets[shown])
        return Solved(metrics, targets[shown], best.choices._asdict() | {"scale": scale})

    def out_of_fold(self, parts: int) -> Iterator[tuple[list[int], VoteTable]]:
        """For each part, its rows and a calibrated model that has learned from the others, as a copy."""
        folds = self.folds(parts, parts)
        best = self.choose(self.folds(parts, min(-(-_ENOUGH_SCORED * parts // self.rows), parts)))
        if best.logits.shape[1] < parts:
            best = self.problem.solver(folds.trains, self._targets(folds, None), ROUGH)(best.choices)
        logits, targets = folds.logits(best), self.targets[folds.scored]
        scale = 1.0 if self.task == REGRESSION else best_scale(self.task, logits, targets)
        if self.task == MULTI:
            fit_thresholds(self.config, scale * logits, targets, self.targets)
        for fold in range(parts):
            model = copy.deepcopy(self.model)
            self._store(model, best.kernel.solution(best.coefficients, fold), best.choices, scale)
            yield np.flatnonzero(~folds.trains[:, fold]).tolist(), VoteTable(VoteWeights.of(model, self.tokenizer))

    def folds(self, parts: int, used: int) -> Folds:
        """Over all of the problem's rows. The validation rows are scored by the first fold."""
        dealt = Folds.deal(self.texts, self.targets[: self.rows], self.seed, parts, used)
        trains = np.ones((len(self.targets), max(used, 1)), bool)
        trains[: self.rows, :used], trains[self.validation] = dealt.trains, False
        return Folds(trains, np.append(dealt.scored, self.validation), np.append(dealt.scored_by, 0 * self.validation))

    def choose(self, folds: Folds, labeller: Labeller | None = None) -> Trial:
        """The trial with the best choices."""
        fields, labels = len(self.table.constants.field_weights), self.config.num_labels
        strength = _STRENGTH * {SINGLE: (labels / 2) ** 0.6, MULTI: 1, REGRESSION: 0.25}[self.task]
        first = Hyperparameters(strength, _HIDDEN_WEIGHT, _PAIR_WEIGHT, None, tuple(self.table.constants.field_weights))
        names: list[str | int] = ["strength", "hidden_weight", "pair_weight"]
        names += range(fields == 2, fields * (fields > 1))  # only their ratios count
        if self.is_correction:
            first, names = first._replace(strength=_CORRECTING), ["strength"] * (self.rows >= _REHEARSED // 3)
        elif self.table.constants.has_grammar and not self.encoder.scaler.grammar.any():
            is_forced = self.settings.config.get("use_factors", False)
            first = first._replace(grammar=float(is_forced or self._is_about_sentiment(first)))
            names = names if is_forced else ["grammar", *names]
        solver = self.problem.solver(folds.trains, self._targets(folds, labeller), ROUGH)
        loss_of = losses if self.is_correction else calibrated_losses
        return choose(
            solver, first, names, lambda trial: loss_of(self.task, folds.logits(trial), self.targets[folds.scored])
        )

    def _targets(self, folds: Folds, labeller: Labeller | None) -> np.ndarray:
        """(rows, folds or 1, labels)."""
        if labeller is None:
            return self.targets[:, None]
        targets = np.repeat(self.targets[:, None], folds.trains.shape[1], 1)
        targets[: self.rows] = labeller(folds.trains[: self.rows])
        return targets

    def _is_about_sentiment(self, choices: Hyperparameters) -> bool:
        """Negation turns a verdict over, but not a topic. This decides where few rows cannot show the difference."""
        features, is_labelled = self.problem.features, ~np.isnan(self.targets[: self.rows, 0])
        tokens = features.counts(self.problem.token_weights(choices._replace(grammar=0.5)))[0]
        polarity = (tokens @ polarities([self.spellings[token] for token in features.used]))[: self.rows]
        columns = np.column_stack([polarity, self.targets[: self.rows]])[is_labelled]
        columns = (columns - columns.mean(0)) / (columns.std(0) + 1e-9)
        correlation = np.abs(columns[:, 0] @ columns[:, 1:]).max() / len(columns)
        return bool(correlation > max(_ABOUT_SENTIMENT, min(2.5 / len(columns) ** 0.5, 0.7)))

    def _add_pairs(self, tokens: FlatTokens) -> None:
        """Give a row to the commonest pairs that recur in the training texts, outside of what may be private."""
        table, public = VoteTable(VoteWeights.of(self.model, self.tokenizer)), list(map(without_private, self.texts))
        is_public = np.zeros(len(tokens.texts), bool)
        is_public[: self.rows] = list(map(str.__eq__, public, self.texts))
        firsts, _, keys = table.pairs(words := table.words(tokens))
        others = table.words(self.tokenizer([public[row] for row in np.flatnonzero(~is_public[: self.rows])]))
        keys = np.append(keys[is_public[tokens.text[words.places[firsts]]]], table.pairs(others)[2])
        keys, counts = np.unique(keys, return_counts=True)
        most = self.settings.most_pairs
        most = min(_PAIR_NUMBERS // self.config.num_labels, _MOST_PAIRS) if most is None else most
        self.encoder.votes.add_pairs(
            torch.from_numpy(keys[counts > 1][np.argsort(-counts[counts > 1], kind="stable")][:most])
        )
        self.config.num_pairs = len(self.encoder.votes.pair_keys)

    def _made_up_texts(self, tokenizer: Any) -> list[str]:
        """Runs of the model's pairs, which are as common as in the texts that it knows, and as long as the new ones."""
        chance, keys = np.random.default_rng(self.seed), self.encoder.votes.pair_keys.numpy()
        pairs = np.column_stack(np.divmod(keys, PAIR_BASE)) if len(keys) else np.arange(len(tokenizer))[:, None]
        lengths = np.bincount(self.tokenizer(self.texts[:_REHEARSED]).text).clip(4, 200)
        rows = [
            chance.choice(pairs, length // 2).ravel().tolist()
            for length in chance.choice(lengths, min(len(pairs), _REHEARSED))
        ]
        return tokenizer.backend_tokenizer.decode_batch(rows)

    def _row_weights(self, made_up: int) -> np.ndarray:
        """(rows, 1, labels or 1)."""
        targets, given = np.nan_to_num(self.targets), self.config.class_weights
        weights = np.ones((len(targets), 1))
        if self.task == MULTI and given is not None:
            weights = 1 + targets * (np.array(given) - 1)
        elif self.task == SINGLE and (given is not None or not self.is_correction):
            counts = targets[: self.rows].sum(0).clip(min=1)
            each = np.array(given) if given is not None else (counts.sum() / len(counts) / counts) ** _BALANCE
            weights = np.where(np.isnan(self.targets[:, :1]), 1, targets @ each[:, None])
        weights[len(targets) - made_up :] = _REHEARSAL_WEIGHT
        return weights[:, None]

    @torch.no_grad()
    def _store(self, model: Any, solution: Solution, choices: Hyperparameters, scale: float) -> None:
        encoder, config, votes = model.model.encoder, model.config, model.model.encoder.votes
        constants = self.table.constants._replace(field_weights=choices.field_weights)
        pair_rows = torch.zeros(solution.pair_rows.shape) if votes.pair_rows is None else votes.pair_rows.weight
        weights = (votes.token_rows.weight, pair_rows, votes.output.weight.T, votes.output.bias, votes.base.weight)
        for values, change in zip(weights, solution, strict=True):
            values += scale * torch.from_numpy(change)
        if choices.grammar:
            encoder.scaler.grammar = torch.from_numpy(grammar_taps(self.spellings, constants, choices.grammar))
        elif choices.grammar is not None:
            encoder.scaler, config.use_factors = None, False
            constants = constants._replace(has_grammar=False)
        if config.vote_constants:
            config.vote_constants = constants.as_setting()
