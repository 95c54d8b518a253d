"""The NumPy vote-tree as a `Runtime`."""

from pathlib import Path

import numpy as np

from . import vote_table
from .explanations import Explanation
from .vote_weights import VoteWeights


class VoteTable(vote_table.VoteTable):
    """Adds each text's number of words and its truncation to the results."""

    def __init__(self, weights: VoteWeights) -> None:
        super().__init__(weights)
        self.max_tokens, weights.tokenizer.reporting = weights.tokenizer.limit, self._tokens

    @classmethod
    def open(cls, folder: Path) -> "VoteTable | None":
        """None for any other model."""
        weights = VoteWeights.find(str(folder))
        return weights and cls(weights)

    def text_logits(self, texts: list[str], pairs: list[str] | None) -> tuple[np.ndarray, ...]:
        """As `Runtime` says."""
        return super().text_logits(texts), np.diff(self._words(self.tokens).edges), self.truncated

    def explanations(self, texts: list[str], pairs: list[str] | None, subtrees: bool) -> list[Explanation]:
        """As `Runtime` says."""
        results = super().explanations(texts, pairs, subtrees)
        for result, truncated in zip(results, self.truncated.tolist(), strict=True):
            result.logits, result.truncated = np.sum([result["base"], *result["shares"]], 0), truncated
        return results

    def _tokens(self, texts: list[str], offsets: bool = False) -> vote_table.FlatTokens:
        self.tokens = self.weights.tokenizer(texts, offsets)
        self.truncated = np.bincount(self.tokens.text, minlength=len(texts)) >= self.weights.tokenizer.room
        return self.tokens
