"""One text's tree as plain lists, cut out of a padded batch."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ..text.flat_tokens import typed_word
from ..text.parent_lists import ranked_words

_FOR_EACH_TEXT, _FOR_EACH_WORD = ("logits", "base"), ("shares", "votes", "factors")


@dataclass(frozen=True)
class WordTree:
    """A tokenized text, and what the model made of it."""

    token_ids: list[int]
    word_ids: list[int]  # each token's word, or -1
    importance: list[float]
    parents: list[int]
    values: dict[str, np.ndarray] = field(default_factory=dict)  # the model's other outputs

    def ranking(self) -> list[int]:
        """The words by their share of the predicted label, or without shares by depth and then by score."""
        shares = self.values["shares"][:, self.values["logits"].argmax()] if "shares" in self.values else None
        return ranked_words(self.parents, self.importance, shares)

    def keeping(self, words: Iterable[int], pad_id: int) -> list[int]:
        """The token ids without the other words. Each gap keeps one pad, so that two words cannot join into one."""
        kept: list[int] = []
        last = -1
        for place in sorted(chain(self._places[-1], *(self._places[word] for word in words))):
            for token in [pad_id] * (place > last + 1) + [self.token_ids[place]]:
                if token != pad_id or kept[-1:] != [pad_id]:
                    kept.append(token)
            last = place
        return kept or [pad_id]

    @cached_property
    def _places(self) -> dict[int, list[int]]:
        places = defaultdict(list)
        for place, word in enumerate(self.word_ids):
            places[word].append(place)
        return places


class TypedText:
    """The texts as they were typed. As an object of our own, it passes through the pipeline's batching unchanged."""

    def __init__(self, texts: Sequence[str], encoding: Any, truncated: bool = False) -> None:
        self.texts, self.token_ids, self.truncated = texts, encoding.ids, truncated
        self.offsets, self.sides = encoding.offsets, encoding.sequence_ids

    def words(self, tree: WordTree, padding_side: str, silent: int) -> tuple[list[str], list[tuple[int, int]]]:
        """Each word's spelling, and where it starts and stops, as `FlatTokens.spelled` gives them."""
        word_ids = tree.word_ids[-len(self.offsets) :] if padding_side == "left" else tree.word_ids
        places: dict[int, tuple[int, int, int]] = {}
        for word, token, side, (start, stop) in zip(word_ids, self.token_ids, self.sides, self.offsets, strict=False):
            if word >= 0:
                before = places.get(word - 1, (None, 0, 0))
                start = start if token != silent else before[2] * (before[0] == side)
                places[word] = (side, places[word][1] if word in places else start, stop)
        found = [typed_word(self.texts[side], start, stop) for side, start, stop in places.values()]
        return [word for word, _ in found], [offsets for _, offsets in found]


def unpad(input_ids: Any, output: Mapping[str, Any]) -> Iterator[WordTree]:
    """The trees in the result of a forward pass with `output_tree`."""
    columns = (input_ids, output["word_ids"], output["importance"], output["parents"])
    arrays = {name: output[name].float().cpu().numpy() for name in _FOR_EACH_TEXT + _FOR_EACH_WORD if name in output}
    rows = zip(*(column.tolist() for column in columns), strict=True)
    for row, (token_ids, word_ids, importance, parents) in enumerate(rows):
        count = max(word_ids, default=-1) + 1
        values = {name: array[row, :count] if name in _FOR_EACH_WORD else array[row] for name, array in arrays.items()}
        yield WordTree(token_ids, word_ids, importance[:count], parents[:count], values)
