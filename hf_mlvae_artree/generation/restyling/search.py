"""Edit sentences one step at a time, until the judge is sure that they have the style.

In a step, the judge finds the spans whose removal helps most, and a language model proposes words for them. The
ml-VAE's decoder reads the most promising drafts, and those that are clearly less fluent than the original are ruled
out. Of the others the best is taken: a draft earns nats for its style, and pays for its edits and for being unlikely.
"""

import math
from collections.abc import Callable, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from torch import Tensor

from .judges import Judge
from .language_models import Gap, MaskedModel, OwnModel, Proposer, Reading
from .sentence import Sentence
from .words import Draft

# All of these were chosen on validation sentences.
_STEPS = 5
_SPANS = 5  # of a sentence that are tried in each step
_PROPOSALS = 16  # words for each span
_READ_DRAFTS = 24  # of a sentence in each step, since reading is the slowest part

_ENOUGH_ODDS = 4.0  # the log odds at which editing stops
_MOST_ODDS = 5.5  # above which a draft earns no more, or the search would pile up strong words
_STYLE_REWARD = 2.0  # nats for each of the log odds
_CHANGE_PRICE = 2.0  # nats for each word that is replaced
_DELETION_PRICE = 3.0  # for each that is dropped
_INSERTION_PRICE = 6.0  # for each that is added

_WORD_ODDS_REWARD = 0.8  # nats for each of a proposed word's own log odds
_MOST_WORD_ODDS = 5.0  # of those that count
_SIMILARITY_REWARD = 10.0  # nats for a new word's cosine to the old ones, which keeps its part of speech
_NEUTRAL_SIMILARITY = 0.15  # which earns nothing
_MASKED_WEIGHT = 0.8  # of a masked writer's log probability for the new word
_NEUTRAL_MASKED_FIT = -6.0  # the log probability that earns nothing

_OVERLAP_REWARD = 8.0  # nats for the log of a `Change`'s overlap

# A draft is clearly less fluent than the one before it if its `Change` passes any of these.
_MOST_WORD_NATS = 8.0  # a word that costs more does not fit, or is too rare for the decoder to know
_MOST_WORD_LOSS = 2.0
_LEAST_OVERLAP = 0.68


class Change(NamedTuple):
    """What an edit does to the decoder's reading of a sentence."""

    word_nats: float  # of what now stands in the edit's place: the new word, or after a deletion the next one
    context_loss: float  # the nats by which all that follows has become less likely
    word_loss: float  # the same for the one word that suffers most, be it the new one or a following one
    # From 0 to 1: how alike the decoder's expectations of the next word are after the old and the new words, as their
    # Bhattacharyya coefficient. It is low if an edit changes the part of speech.
    overlap: float

    @property
    def is_fluent(self) -> bool:
        """Whether the sentence reads about as well as before."""
        return (
            self.word_nats <= _MOST_WORD_NATS and self.word_loss <= _MOST_WORD_LOSS and self.overlap >= _LEAST_OVERLAP
        )


class Move(NamedTuple):
    """A draft that one edit leads to."""

    span: range  # of the words that the edit drops. If it is empty, a word is put before its start.
    draft: Draft
    promise: float = 0.0  # a guess at how well it reads, before the whole draft is read
    bonus: float = 0.0  # what speaks for its new word, apart from that reading
    odds: float = 0.0  # that it has the style


class Search(NamedTuple):
    """The search toward one style."""

    judge: Judge
    proposer: Proposer
    word_odds: Tensor  # the judge's log odds for each of the proposer's words by itself
    reader: OwnModel  # under a code with the style
    strength: float

    def run(self, sentences: list[Sentence]) -> None:
        """Improve the sentences' drafts. Each step is taken for all of them at once."""
        for _ in range(_STEPS):
            moves = self._most_promising(sentences, self._moves(sentences))
            unfinished = []
            for sentence, options in zip(sentences, moves, strict=True):
                best = self._best(sentence, options)
                if best is not None:
                    sentence.draft, sentence.odds = best.draft, best.odds
                    if sentence.odds < _ENOUGH_ODDS * self.strength or sentence.keeps_old_style:
                        unfinished.append(sentence)
            sentences = unfinished

    def _best(self, sentence: Sentence, moves: list[Move]) -> Move | None:
        """The best of the moves that leave the sentence fluent, if there is one."""
        drafts = [sentence.draft, *(move.draft for move in moves)]
        readings = self.reader.read([sentence.text(draft) for draft in drafts])
        ends = [sentence.word_ends(draft) for draft in drafts]
        present, present_ends = readings[0], ends[0]
        merits = {}
        for move, reading, word_ends in zip(moves, readings[1:], ends[1:], strict=True):
            change = _change(present, present_ends, reading, word_ends, move)
            if change.is_fluent:
                cost = change.word_nats + change.context_loss - _OVERLAP_REWARD * math.log(change.overlap)
                merits[move] = self._reward(move.odds) + move.bonus - _price(move) - cost
        return max(merits, key=merits.__getitem__, default=None)

    def _reward(self, odds: float) -> float:
        return _STYLE_REWARD * self.strength * min(odds, _MOST_ODDS * max(self.strength, 1))

    def _moves(self, sentences: list[Sentence]) -> list[list[Move]]:
        """Drop or replace one of the spans that the judge blames, or put a word before the worst of them."""
        blamed = self._blamed(sentences)
        places = [[*spans, spans[0][:0]] if spans else [] for spans in blamed]
        gaps = [[sentence.gap(span) for span in spans] for sentence, spans in zip(sentences, places, strict=True)]
        moves = []
        for sentence, spans, proposals in zip(sentences, places, _grouped(self._proposals, gaps), strict=True):
            found = [Move(span, sentence.filled(span, "")) for span in spans if span]
            for span, words in zip(spans, proposals, strict=True):
                found += [Move(span, sentence.filled(span, word), promise, bonus) for word, promise, bonus in words]
            moves.append(found)
        return moves

    def _blamed(self, sentences: list[Sentence]) -> list[list[range]]:
        """For each sentence, the spans whose removal helps most for its price."""
        spans = [list(sentence.spans()) for sentence in sentences]
        deletions = [
            [Move(span, sentence.filled(span, "")) for span in own]
            for sentence, own in zip(sentences, spans, strict=True)
        ]
        blamed = []
        for own, odds in zip(spans, _grouped(self.judge, _texts(sentences, deletions)), strict=True):
            gains = {
                span: self._reward(value) - _CHANGE_PRICE * len(span) for span, value in zip(own, odds, strict=True)
            }
            blamed.append(sorted(gains, key=gains.__getitem__, reverse=True)[:_SPANS])
        return blamed

    def _proposals(self, gaps: list[Gap]) -> list[list[tuple[str, float, float]]]:
        """For each gap, some words that fit it and have the style, each with a `Move`'s promise and bonus."""
        words = list(self.proposer.vocabulary.words)
        fits = self.proposer.log_probabilities(gaps)  # (gaps, words)
        similarities = _SIMILARITY_REWARD * (self.proposer.similarities(gaps) - _NEUTRAL_SIMILARITY)
        styles = _WORD_ODDS_REWARD * self.word_odds.clamp(max=_MOST_WORD_ODDS)
        best = (fits + similarities + styles).topk(min(_PROPOSALS, len(words))).indices
        fits, bonuses = fits.gather(1, best), similarities.gather(1, best)
        promises = (fits + bonuses).log_softmax(1)  # within each gap, so that each has its chance
        if isinstance(self.proposer, MaskedModel):  # the decoder has its say when it reads the drafts
            bonuses = bonuses + _MASKED_WEIGHT * (fits - _NEUTRAL_MASKED_FIT)
        rows = zip(best.tolist(), promises.tolist(), bonuses.tolist(), strict=True)
        return [[(words[index], promise, bonus) for index, promise, bonus in zip(*row, strict=True)] for row in rows]

    def _most_promising(self, sentences: list[Sentence], moves: list[list[Move]]) -> list[list[Move]]:
        """The best of the moves that gain in style and leave a word standing, each with its odds."""
        kept = []
        for sentence, options, odds in zip(
            sentences, moves, _grouped(self.judge, _texts(sentences, moves)), strict=True
        ):
            promises = {
                move._replace(odds=value): self._reward(value) + move.promise - _price(move)
                for move, value in zip(options, odds, strict=True)
                if value >= sentence.odds and any(map(str.isalpha, "".join(move.draft)))
            }
            kept.append(sorted(promises, key=promises.__getitem__, reverse=True)[:_READ_DRAFTS])
        return kept


def _change(old: Reading, old_ends: list[int], new: Reading, new_ends: list[int], move: Move) -> Change:
    """What a move does. The ends are those of what stands in each word's place, in the two texts."""
    first, stop = move.span.start, move.span.stop
    if not move.span:  # give the inserted word a place of its own, which is empty in the old text
        start = old_ends[first - 1] if first else 0
        inserted = new_ends[first] - old_ends[first]
        old_ends = [*old_ends[:first], start, *old_ends[first:]]
        new_ends = [*new_ends[:first], start + inserted - (0 if first else 1), *new_ends[first:]]
        stop += 1
    old_nats, new_nats = old.nats_between(old_ends), new.nats_between(new_ends)
    losses = new_nats - old_nats
    worst_loss = max(losses[first:stop].sum(), losses[stop:].max())
    overlap = (old.after(old_ends[stop - 1]) * new.after(new_ends[stop - 1])).sqrt().sum().item()
    is_deletion = not move.draft[first]
    word_nats = new_nats[stop] if is_deletion else new_nats[first:stop].sum()
    return Change(word_nats, losses[stop:].sum(), worst_loss, overlap)


def _price(move: Move) -> float:
    """What a move pays for differing from the sentence."""
    if not move.span:
        return _INSERTION_PRICE
    replaced = 1 if move.draft[move.span.start] else 0
    return _CHANGE_PRICE * replaced + _DELETION_PRICE * (len(move.span) - replaced)


def _texts(sentences: list[Sentence], moves: list[list[Move]]) -> list[list[str]]:
    return [[sentence.text(move.draft) for move in own] for sentence, own in zip(sentences, moves, strict=True)]


def _grouped(function: Callable[[list[Any]], Sequence[Any]], groups: list[list[Any]]) -> list[list[Any]]:
    """Call a function once on the items of all the groups, and group its results in the same way."""
    results = iter(function(list(chain(*groups))) if any(groups) else ())
    return [list(islice(results, len(group))) for group in groups]
