"""Edit sentences one step at a time, until the judge is sure that they have the style.

In a step, the judge finds the spans whose removal helps most, and a language model proposes words for them. Each draft
then earns nats for its style, and pays for its edits and for being less likely than the original. A dropped word is
paid for at what it cost in the original, so a rare word is not given up for being rare.
"""

from collections.abc import Callable, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from .judges import Judge
from .language_models import Gap, LanguageModel
from .sentence import Sentence
from .words import Draft, is_ideograph

# These were chosen on validation texts.
_STEPS = 4
_DROPPED_SPANS, _FILLED_SPANS, _PROPOSALS, _READ_DRAFTS = 8, 4, 16, 20  # in each step
_ENOUGH, _MOST_ODDS = 4.0, 5.5  # the log odds at which editing stops, and above which a draft earns no more
_STYLE, _EDIT, _DROPPED_WORD, _INSERTION = 2.0, 1.0, 4.0, 5.0  # nats: for each of the log odds, and for each change
_LEANING, _MOST_LEANING = 0.8, 5.0  # nats for each of a proposed word's own log odds, and the most of them that count
_BLAME, _MOST_BLAME = 0.4, 10.0  # nats for each of a dropped word's log odds against the style, and the most that count
_LIKENESS, _FAIR_LIKENESS = 10.0, 0.15  # nats for a new word's cosine to the old ones, and the one that earns none
_MASKED_FIT, _FAIR_FIT = 0.8, -6.0  # the weight of a masked model's log probability, and the one that equals a deletion


class Move(NamedTuple):
    """A draft that one edit leads to."""

    draft: Draft
    promise: float = 0.0  # a guess at how well it reads, before the whole draft is read
    bonus: float = 0.0  # what speaks for its new word, apart from that reading
    odds: float = 0.0


class Original(NamedTuple):
    """The nats that a sentence costs as it was typed: in all, and for each word."""

    total: float
    words: list[float]

    @classmethod
    def of(cls, sentence: Sentence, tokens: list[tuple[int, float]]) -> "Original":
        """From what `LanguageModel.costs` gives. A token that spans several words shares its cost among them."""
        ends, nats = zip((0, 0.0), *tokens, strict=True)
        stops = [word.start + len(word.text) - sentence.words[0].start for word in sentence.words]
        return cls(sum(nats), np.diff(np.interp(stops, ends, np.cumsum(nats)), prepend=0).tolist())


class Search(NamedTuple):
    """The search toward one style."""

    judge: Judge
    proposer: LanguageModel
    leanings: Tensor  # the judge's log odds for each of the proposer's words
    reader: LanguageModel  # a causal model, which says how likely a draft is
    strength: float

    def run(self, sentences: list[Sentence]) -> None:
        """Improve the sentences' drafts. Each step is taken for all of them at once."""
        costs = self.reader.opposite().costs([own.text(own.draft) for own in sentences])
        going = [
            (own, Original.of(own, cost), self._earned(own.odds)) for own, cost in zip(sentences, costs, strict=True)
        ]
        for _ in range(_STEPS):
            sentences = [own for own, _, _ in going]
            moves = self._most_promising(sentences, self._moves(sentences))
            reads = _grouped(self.reader.costs, _texts(sentences, [[move.draft for move in own] for own in moves]))
            going, stepping = [], zip(going, moves, reads, strict=True)
            for (own, original, present), options, read in stepping:
                merits = {
                    move: self._merit(own, original, move, cost) for move, cost in zip(options, read, strict=True)
                }
                # Until the sentence has the style, it takes a step even at a loss.
                if worthy := [move for move, merit in merits.items() if merit > present or own.odds <= 0]:
                    best = max(worthy, key=lambda move: merits[move] + move.bonus)
                    own.draft, own.odds = best.draft, best.odds
                    going += [(own, original, merits[best])] * (own.odds < _ENOUGH * self.strength)

    def _earned(self, odds: float) -> float:
        return _STYLE * self.strength * min(odds, _MOST_ODDS * max(self.strength, 1))

    def _merit(self, sentence: Sentence, original: Original, move: Move, tokens: list[tuple[int, float]]) -> float:
        places = zip(original.words, sentence.words, move.draft, strict=True)
        dropped = sum(nats for nats, word, new in places if not _holds(new, word.text))
        awkwardness = max(sum(nats for _, nats in tokens) + dropped - original.total, 0)
        return self._earned(move.odds) - awkwardness - _price(sentence, move.draft)

    def _moves(self, sentences: list[Sentence]) -> list[list[Move]]:
        """Drop or replace one of the spans that the judge blames, or put a word before the worst of them."""
        blamed = self._blamed(sentences)
        places = [[*spans[:_FILLED_SPANS], *(span[:0] for span in spans[:1])] for spans in blamed]
        gaps = [list(map(own.gap, spans)) for own, spans in zip(sentences, places, strict=True)]
        moves = [[Move(own.filled(span, "")) for span in spans] for own, spans in zip(sentences, blamed, strict=True)]
        for own, found, spans, proposals in zip(sentences, moves, places, _grouped(self._proposals, gaps), strict=True):
            for span, words in zip(spans, proposals, strict=True):
                found += [Move(own.filled(span, word), promise, bonus) for word, promise, bonus in words]
        return moves

    def _blamed(self, sentences: list[Sentence]) -> list[list[range]]:
        """For each sentence, the two single words whose removal helps most, and then the best spans of any length."""
        spans = [list(own.spans()) for own in sentences]
        drafts = [[own.filled(span, "") for span in group] for own, group in zip(sentences, spans, strict=True)]
        blamed = []
        for own, group, left, odds in zip(
            sentences, spans, drafts, _grouped(self.judge, _texts(sentences, drafts)), strict=True
        ):
            merits = (self._earned(value) - _price(own, draft) / 2 for draft, value in zip(left, odds, strict=True))
            gains = dict(zip(group, merits, strict=True))
            best = sorted(gains, key=gains.__getitem__, reverse=True)
            blamed.append(list(dict.fromkeys([span for span in best if len(span) == 1][:2] + best))[:_DROPPED_SPANS])
        return blamed

    def _proposals(self, gaps: list[Gap]) -> list[list[tuple[str, float, float]]]:
        """For each gap, some words that fit it and lean the right way, each with a `Move`'s promise and bonus."""
        proposer, words = self.proposer, list(self.proposer.lexis.tokens)
        fits, likeness = proposer.fits(gaps), _LIKENESS * proposer.likeness(gaps)
        leanings = _LEANING * self.leanings.clamp(max=_MOST_LEANING)
        best = (fits + likeness + leanings).topk(min(_PROPOSALS, len(words))).indices
        fits, likeness = fits.gather(1, best), likeness.gather(1, best)
        bonuses = likeness - _LIKENESS * _FAIR_LIKENESS + proposer.is_masked * _MASKED_FIT * (fits - _FAIR_FIT)
        promises = fits + likeness - (fits + likeness).logsumexp(1, keepdim=True)  # so that each gap has its chance
        rows = zip(best.tolist(), promises.tolist(), bonuses.tolist(), strict=True)
        return [[(words[index], promise, bonus) for index, promise, bonus in zip(*row, strict=True)] for row in rows]

    def _most_promising(self, sentences: list[Sentence], moves: list[list[Move]]) -> list[list[Move]]:
        """Reading is slow, so it is kept for the best of the moves that gain in style and leave a word standing."""
        odds = _grouped(self.judge, _texts(sentences, [[move.draft for move in own] for own in moves]))
        kept = []
        for own, options, values in zip(sentences, moves, odds, strict=True):
            promises = {
                move._replace(odds=value): self._earned(value) + move.promise - _price(own, move.draft)
                for move, value in zip(options, values, strict=True)
                if value > own.odds and any(map(str.isalpha, "".join(move.draft)))
            }
            kept.append(sorted(promises, key=promises.__getitem__, reverse=True)[:_READ_DRAFTS])
        return kept


def _holds(new: str, word: str) -> bool:
    """Whether a word still stands in its place, alone or after new ones."""
    return new == word or new.endswith(word if is_ideograph(word) else f" {word}")


def _drop_price(word: str, leaning: float) -> float:
    """A word that speaks for another style goes cheaply. An ideograph is about half a word."""
    return _DROPPED_WORD / (1 + is_ideograph(word)) - _BLAME * min(max(-leaning, 0), _MOST_BLAME)


def _price(sentence: Sentence, draft: Draft) -> float:
    """What a draft pays for differing from the sentence."""
    total, was_changed = 0.0, False
    for word, new, leaning in zip(sentence.words, draft, sentence.leanings, strict=True):
        if is_changed := new != word.text:
            total += _EDIT * (not was_changed) + (
                _INSERTION if _holds(new, word.text) else _drop_price(word.text, leaning)
            )
        was_changed = is_changed
    return total


def _texts(sentences: list[Sentence], drafts: list[list[Draft]]) -> list[list[str]]:
    return [list(map(own.text, group)) for own, group in zip(sentences, drafts, strict=True)]


def _grouped(function: Callable[[list[Any]], Sequence[Any]], groups: list[list[Any]]) -> list[list[Any]]:
    """Call a function once on the items of all the groups, and group its results in the same way."""
    results = iter(function(list(chain(*groups))) if any(groups) else ())
    return [list(islice(results, len(group))) for group in groups]
