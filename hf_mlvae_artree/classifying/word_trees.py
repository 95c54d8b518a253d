"""One text's tree as plain lists, cut out of a padded batch."""

import unicodedata
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import torch

from ..running.batching import by_length, pad
from ..text.parent_lists import depths, top_down
from .torch_model import Classifier


class WordTree(NamedTuple):
    """A tokenized text, and what the model made of it."""

    token_ids: list[int]
    word_ids: list[int]  # each token's word, or -1
    importance: list[float]
    parents: list[int]

    def ranking(self) -> list[int]:
        """The words by depth, then by score."""
        depth = depths(self.parents)
        return sorted(range(len(depth)), key=lambda word: (depth[word], -self.importance[word]))

    def spans(self) -> list[range]:
        """The words of each word's subtree."""
        spans = [range(word, word + 1) for word in range(len(self.parents))]
        for word in reversed(top_down(self.parents)):
            if (parent := self.parents[word]) >= 0:
                own, above = spans[word], spans[parent]
                spans[parent] = range(min(own.start, above.start), max(own.stop, above.stop))
        return spans

    def keeping(self, words: Collection[int], pad_id: int) -> list[int]:
        """The token ids without the other words. Each gap keeps one pad, so that two words cannot join into one."""
        kept: list[int] = []
        for token, word in zip(self.token_ids, self.word_ids, strict=True):
            token = token if word < 0 or word in words else pad_id
            if token != pad_id or kept[-1:] != [pad_id]:
                kept.append(token)
        return kept


class TypedText:
    """The texts as they were typed. As an object of our own, it passes through the pipeline's batching unchanged."""

    def __init__(self, texts: list[str], encoding: Any) -> None:
        self.texts, self.offsets, self.sides = texts, encoding.offsets, encoding.sequence_ids

    def words(self, tree: WordTree, padding_side: str) -> tuple[list[str], list[tuple[int, int]]]:
        """Each word's spelling, and where it starts and stops."""
        word_ids = tree.word_ids[-len(self.offsets) :] if padding_side == "left" else tree.word_ids
        places: dict[int, tuple[int, int, int]] = {}
        for word, side, (start, stop) in zip(word_ids, self.sides, self.offsets, strict=False):
            if word >= 0:
                places[word] = (side, places[word][1] if word in places else start, stop)
        words, offsets = [], []
        for side, start, stop in places.values():
            text = self.texts[side]
            while stop < len(text) and unicodedata.combining(text[stop]):  # an accent that the tokenizer took off
                stop += 1
            words.append(text[start:stop].lstrip())
            offsets.append((stop - len(words[-1]), stop))
        return words, offsets


def unpad(input_ids: torch.Tensor, output: dict[str, torch.Tensor]) -> Iterator[WordTree]:
    """The trees in the result of a forward pass with `output_tree`."""
    columns = (input_ids, output["word_ids"], output["importance"], output["parents"])
    for token_ids, word_ids, importance, parents in zip(*(column.tolist() for column in columns), strict=True):
        count = max(word_ids, default=-1) + 1
        yield WordTree(token_ids, word_ids, importance[:count], parents[:count])


@torch.inference_mode()
def word_trees(classifier: Classifier, rows: list[list[int]]) -> list[WordTree]:
    """The tree of each row of token ids."""
    trees: dict[int, WordTree] = {}
    for batch in by_length(rows):
        input_ids = pad([rows[index] for index in batch], classifier.tokenizer).to(classifier.model.device)
        trees.update(zip(batch, unpad(input_ids, classifier.model(input_ids, output_tree=True)), strict=True))
    return [trees[index] for index in range(len(rows))]
