"""How well a model predicts texts."""

from typing import Any

import numpy as np

from .base import INTEGER, NUMBER, LocalMetric


class Perplexity(LocalMetric):
    """From each text's log-probability: the perplexity for a token, and for a word between spaces.

    The second does not depend on how words are split into tokens.
    """

    inputs = {"log_probabilities": NUMBER, "words": INTEGER, "tokens": INTEGER}  # noqa: RUF012

    @np.errstate(over="ignore")  # a text of one very long word has an infinite perplexity for each word
    def _compute(self, log_probabilities: Any, words: Any, tokens: Any) -> dict[str, float]:
        total = -np.sum(log_probabilities)
        return {
            "word_perplexity": float(np.exp(total / np.sum(words))),
            "token_perplexity": float(np.exp(total / np.sum(tokens))),
        }
