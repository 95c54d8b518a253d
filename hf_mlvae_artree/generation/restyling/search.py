"""A beam search over the edits of one sentence, a word at a time.

A draft is scored as in a noisy channel. It earns its words' log probability under the wanted code, and pays for each
edit, and for each dropped word what the opposite code would spend to put it back, so rare words are not given up for
fluent ones. A word's *lean* is its log probability under the wanted code less that under the opposite one. Every word
that leans the wrong way costs the draft, and the right lean earns it something, up to a cap.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .readings import Readings
from .vocabulary import Form, Vocabulary
from .words import Change, Word

_BEAM, _MARGIN = 6, 9.0  # drafts of each kind, and the nats by which one may trail the best
_MOST_DROPPED, _MOST_ADDED = 4, 3  # words and tokens in a row
_OPEN_PLACES = range(-2, 2)  # around a word that leans the wrong way: where edits may be made

# In nats, or nats for each nat. They were chosen on validation texts.
_WRONG_LEAN, _RIGHT_LEAN, _LEAN_CAP = 0.75, 0.5, 5.0
_SLACK = 0.7  # a wrong lean that is smaller counts as none
_EDIT, _PURE_ADDITION, _ADDED_TOKEN, _DROPPED_WORD, _RESTORING = 3.0, 2.0, 1.5, 3.0, 1.5


class Draft(NamedTuple):
    """A sentence's start, with some edits."""

    score: float
    lean: float  # the sum of the right leans, up to the cap
    tokens: Form
    changes: tuple[Change, ...]
    readings: Readings
    row: int  # its place in them


class Source(NamedTuple):
    """The sentence as it stands."""

    words: list[Word]
    forms: list[Form]
    log_probabilities: list[list[float]]  # of each word, under the wanted code and the opposite one

    @property
    def leans(self) -> list[float]:
        """Of each word."""
        return [wanted - opposite for wanted, opposite in self.log_probabilities]


class Search:
    """Of one sentence. `force` multiplies what the leans earn and cost."""

    def __init__(self, source: Source, vocabulary: Vocabulary, force: float) -> None:
        self.source, self.vocabulary, self.force = source, vocabulary, force
        self.open = {place + step for place, lean in enumerate(source.leans) if lean < -_SLACK for step in _OPEN_PLACES}

    def drafts(self, start: Readings) -> list[Draft]:
        """The best whole ones, among them the sentence unchanged."""
        beam = [Draft(0.0, 0.0, (), (), start, 0)]
        for place in range(len(self.source.words)):
            beam = [*self._copied(beam + self._added(beam, place), place), *self._dropped(beam, place)]
        return [self._closed(draft) for draft in beam + self._added(beam, len(self.source.words)) if draft.tokens]

    def _gain(self, wanted: Tensor, opposite: Tensor, lean: Tensor) -> tuple[Tensor, Tensor]:
        """What words earn, and the drafts' leans after them."""
        own = wanted - opposite
        after = (lean + own.clamp(min=0)).clamp(max=_LEAN_CAP)
        wrong = (own + _SLACK).clamp(max=0)
        return wanted + self.force * (_WRONG_LEAN * wrong + _RIGHT_LEAN * (after - lean)), after

    def _read(self, drafts: list[Draft], forms: Sequence[Form]) -> list[Draft]:
        """Each draft with more tokens."""
        if drafts and (joined := Readings.joined([(draft.readings, draft.row) for draft in drafts])):
            drafts = [draft._replace(readings=joined, row=row) for row, draft in enumerate(drafts)]
        grown = []
        for readings in {id(draft.readings): draft.readings for draft in drafts}.values():
            own = [pair for pair in zip(drafts, forms, strict=True) if pair[0].readings is readings]
            after, total = readings.after([draft.row for draft, _ in own], [form for _, form in own])
            gains, leans = self._gain(total[:, 0], total[:, 1], total.new_tensor([draft.lean for draft, _ in own]))
            for row, ((draft, form), gain, lean) in enumerate(zip(own, gains.tolist(), leans.tolist(), strict=True)):
                grown.append(Draft(draft.score + gain, lean, draft.tokens + form, draft.changes, after, row))
        return grown

    def _copied(self, drafts: list[Draft], place: int) -> list[Draft]:
        word, form = self.source.words[place], self.source.forms[place]
        forms = [form if draft.tokens or not place else self.vocabulary.forms(word, True)[0] for draft in drafts]
        # The first token is enough to tell which are worth reading.
        first = torch.stack([d.readings.next[d.row, :, form[0]] for d, form in zip(drafts, forms, strict=True)])
        gains = self._gain(first[:, 0], first[:, 1], first.new_tensor([draft.lean for draft in drafts]))[0].tolist()
        scores = [draft.score + gain for draft, gain in zip(drafts, gains, strict=True)]
        chosen = _best(scores) | {index for index, draft in enumerate(drafts) if not draft.changes}
        distinct = {drafts[index].tokens: index for index in sorted(chosen, key=scores.__getitem__)}.values()
        return self._read([drafts[index] for index in distinct], [forms[index] for index in distinct])

    def _dropped(self, drafts: list[Draft], place: int) -> list[Draft]:
        if self.source.words[place].is_fixed or place not in self.open:
            return []
        shorter = []
        cost = _DROPPED_WORD - _RESTORING * self.source.log_probabilities[place][1]
        for draft in drafts:
            earlier, change = _open_change(draft, place)
            if change.last - change.first < _MOST_DROPPED:
                score = draft.score - cost - _EDIT * (change.first == place)
                shorter.append(draft._replace(score=score, changes=(*earlier, change._replace(last=place + 1))))
        return [shorter[index] for index in sorted(_best([draft.score for draft in shorter]))]

    def _added(self, drafts: list[Draft], place: int) -> list[Draft]:
        """Drafts with new words before this place."""
        longer: list[Draft] = []
        if place not in self.open:
            drafts = [draft for draft in drafts if draft.changes and draft.changes[-1].last == place]
        if not drafts:
            return []
        floor = max(draft.score for draft in drafts) - _MARGIN
        for _ in range(_MOST_ADDED if place else 0):
            drafts = self._one_more(drafts, place, floor)
            longer += drafts
        return longer

    def _one_more(self, drafts: list[Draft], place: int, floor: float) -> list[Draft]:
        if not drafts:
            return []
        vocabulary = self.vocabulary
        opened = [_open_change(draft, place) for draft in drafts]
        is_new = [change.first == place and not change.text for _, change in opened]
        scores = [
            draft.score - _ADDED_TOKEN - (_EDIT + _PURE_ADDITION) * new
            for draft, new in zip(drafts, is_new, strict=True)
        ]
        allowed = [
            (vocabulary.inner if draft.tokens else vocabulary.opening) | (vocabulary.ending & bool(change.text))
            for draft, (_, change) in zip(drafts, opened, strict=True)
        ]
        following = torch.stack([draft.readings.next[draft.row] for draft in drafts])
        wanted, tokens = (
            following[:, 0].masked_fill(~torch.stack(allowed), -torch.inf).topk(min(64, following.shape[2]))
        )
        leans = wanted.new_tensor([draft.lean for draft in drafts])[:, None]
        totals = wanted.new_tensor(scores)[:, None] + self._gain(wanted, following[:, 1].gather(1, tokens), leans)[0]
        best = totals.nan_to_num(-torch.inf).flatten().topk(_BEAM)
        grown, forms = [], []
        for index in best.indices[best.values > floor].tolist():
            row, token = index // tokens.shape[1], int(tokens.flatten()[index])
            earlier, change = opened[row]
            changes = (*earlier, change._replace(text=change.text + vocabulary.texts[token]))
            grown.append(drafts[row]._replace(score=scores[row], changes=changes))
            forms.append((token,))
        return self._read(grown, forms)

    def _closed(self, draft: Draft) -> Draft:
        end = draft.readings.next[draft.row, 0, self.vocabulary.closing].logsumexp(0)
        return draft._replace(score=draft.score + end.item())


def _open_change(draft: Draft, place: int) -> tuple[tuple[Change, ...], Change]:
    """The draft's finished changes, and the one that reaches this place, which may be empty."""
    if draft.changes and draft.changes[-1].last == place:
        return draft.changes[:-1], draft.changes[-1]
    return draft.changes, Change(place, place, "")


def _best(scores: list[float]) -> set[int]:
    order = sorted(range(len(scores)), key=lambda index: -scores[index])
    return {index for index in order[:_BEAM] if scores[index] > scores[order[0]] - _MARGIN}
