"""While a vote-tree trains, a token's row is a sum over its character n-grams, so that words alike learn together."""

from collections import Counter
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...modeling.votetree.encoder import Rows

_SIZES = (2, 3, 4, 5)
_MOST_NUMBERS = 2**23  # in the table of n-grams, which keeps the commonest


class SpelledRows(nn.Module):
    """Takes the place of a table of token rows, and adds to them. `merged` gives such a table back.

    Args:
        start: The rows so far.
        spellings: Each token's text, with a space in front if it starts a word.
        documents: How many of the training texts hold each token.
        texts: How many there are.
    """

    start: Tensor
    grams: Tensor
    weights: Tensor
    edges: Tensor

    def __init__(self, start: Tensor, spellings: list[str], documents: np.ndarray, texts: int) -> None:
        super().__init__()
        own = list(map(_grams, spellings))
        counts: Counter[str] = Counter()
        for token in documents.nonzero()[0].tolist():
            counts.update(dict.fromkeys(own[token], int(documents[token])))
        kept = counts.most_common(max(_MOST_NUMBERS // start.shape[1], 1))
        index = {gram: row for row, (gram, _) in enumerate(kept)}
        rows = [[index[gram] for gram in grams if gram in index] for grams in own]
        grams = np.fromiter(chain.from_iterable(rows), np.int64)
        owner = np.repeat(np.arange(len(rows)), list(map(len, rows)))

        # As in tf-idf: rare n-grams weigh more within their token, and a rare token weighs more as a whole.
        weights = np.log1p(texts / (1 + np.array([count for _, count in kept])))[grams]
        rarity = 1 + np.log((1 + texts) / (1 + documents))
        lengths = np.sqrt(np.bincount(owner, weights**2, len(rows))).clip(min=1)
        weights *= (rarity / rarity[documents > 0].mean() / lengths)[owner]

        self.table = Rows.from_pretrained(start.new_zeros(len(kept), start.shape[1]), freeze=False)
        self.register_buffer("start", start.detach().clone())
        self.register_buffer("grams", torch.from_numpy(grams), persistent=False)
        self.register_buffer("weights", torch.from_numpy(weights).to(start.dtype), persistent=False)
        self.register_buffer("edges", torch.tensor([0, *map(len, rows)]).cumsum(0), persistent=False)
        self.register_state_dict_post_hook(_with_merged_rows)

    def forward(self, token_ids: Tensor) -> Tensor:
        """(tokens,) -> (tokens, labels)."""
        distinct, places = token_ids.unique(return_inverse=True)
        return self._rows(distinct).index_select(0, places)

    @torch.no_grad()
    def merged(self) -> Rows:
        """The plain table that gives the same rows."""
        return Rows.from_pretrained(self._rows(torch.arange(len(self.start), device=self.start.device)), freeze=False)

    def _rows(self, tokens: Tensor) -> Tensor:
        firsts, lengths = self.edges[tokens], self.edges[tokens + 1] - self.edges[tokens]
        offsets = lengths.cumsum(0) - lengths
        shifts = (firsts - offsets).repeat_interleave(lengths)
        places = torch.arange(len(shifts), device=tokens.device) + shifts
        return self.start[tokens] + functional.embedding_bag(
            self.grams[places],
            self.table.weight,
            offsets,
            mode="sum",
            sparse=self.table.sparse,
            per_sample_weights=self.weights[places],
        )


def _with_merged_rows(rows: SpelledRows, state: dict[str, Tensor], prefix: str, metadata: object) -> None:
    """So that a checkpoint also opens as a plain model."""
    state[f"{prefix}weight"] = rows.merged().weight.detach()


def _grams(spelling: str) -> list[str]:
    text = f"{spelling} "
    return list(dict.fromkeys(text[at : at + size] for size in _SIZES for at in range(len(text) - size + 1)))
