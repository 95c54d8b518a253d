"""One text's tree as plain lists, cut out of a padded batch."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ..text.flat_tokens import Span, typed_spans
from ..text.parent_lists import ranked_words

# The model's outputs that a tree keeps.
_FOR_EACH_TEXT = ("logits", "base", "text_states")
_FOR_EACH_WORD = ("shares", "votes", "factors")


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
            follows_gap = place > last + 1
            for token in [pad_id, self.token_ids[place]] if follows_gap else [self.token_ids[place]]:
                repeats_pad = token == pad_id and kept[-1:] == [pad_id]
                if not repeats_pad:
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
        self.texts = texts  # one, or the two of a pair
        self.token_ids = encoding.ids
        self.offsets = encoding.offsets
        self.sides = encoding.sequence_ids  # each token's text
        self.truncated = truncated

    def words(self, tree: WordTree, padding_side: str, silent: int) -> tuple[list[str], list[Span]]:
        """Return each word's spelling, and where it starts and stops, as `FlatTokens.spelled` gives them."""
        word_ids = tree.word_ids[-len(self.offsets) :] if padding_side == "left" else tree.word_ids
        first_token: dict[int, int] = {}
        last_token: dict[int, int] = {}
        for token, word in enumerate(word_ids):
            if word >= 0:
                first_token.setdefault(word, token)
                last_token[word] = token
        words: list[str] = []
        spans: list[Span] = []
        for side, text in enumerate(self.texts):
            own = [word for word, token in first_token.items() if self.sides[token] == side]
            token_spans = [(self.offsets[first_token[word]][0], self.offsets[last_token[word]][1]) for word in own]
            is_silent = [self.token_ids[first_token[word]] == silent for word in own]
            for start, stop in typed_spans(text, token_spans, is_silent):
                words.append(text[start:stop])
                spans.append((start, stop))
        return words, spans


def unpad(input_ids: Any, output: Mapping[str, Any]) -> Iterator[WordTree]:
    """The trees in the result of a forward pass with `output_tree`."""
    columns = (input_ids, output["word_ids"], output["importance"], output["parents"])
    arrays = {name: output[name].float().cpu().numpy() for name in _FOR_EACH_TEXT + _FOR_EACH_WORD if name in output}
    rows = zip(*(column.tolist() for column in columns), strict=True)
    for row, (token_ids, word_ids, importance, parents) in enumerate(rows):
        count = max(word_ids, default=-1) + 1
        values = {name: array[row, :count] if name in _FOR_EACH_WORD else array[row] for name, array in arrays.items()}
        yield WordTree(token_ids, word_ids, importance[:count], parents[:count], values)
