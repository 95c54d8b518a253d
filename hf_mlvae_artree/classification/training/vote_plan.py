"""How a vote-tree is trained."""

import math
from typing import Any

import numpy as np
import torch
from transformers import TrainingArguments

from ...configuration.token_kinds import NOT_A_WORD
from ...configuration.votes import PAIR_BASE
from ...text.flat_tokens import FlatTokenizer
from ...text.word_pieces import CONTINUES
from ...training.trainer import Rate
from .plans import Optimizer, Plan
from .row_adam import RowAdam
from .spelled_rows import SpelledRows

_ROW_RATE = 2.7  # times the learning rate
_PAIR_NUMBERS, _MOST_PAIRS = 2**20, 2**18  # pairs times labels, and pairs
_HALF_TRUSTED = 300  # texts that hold a token
_ENOUGH_TOKENS = 8_000_000  # to train on, past which no further epoch is begun
_COUNTED_TOGETHER = 8192  # texts


class VotePlan(Plan):
    """Its large tables are sparse, so a step costs as much as the batch's words, whatever the vocabulary."""

    embedding_rate = 0.24
    leans_to_rare_classes = True

    def defaults(self, rows: int, is_new: bool) -> dict[str, Any]:
        by_rows = min(max(round(9000 / rows), 6 if rows < 20_000 else 4), 20)
        by_tokens = math.ceil(_ENOUGH_TOKENS / max(rows * self.tokens_a_text, 1))
        return super().defaults(rows, is_new) | {
            "per_device_train_batch_size": 16 if rows < 2000 else 32 if rows < 20_000 else 64 if rows < 60_000 else 128,
            "num_train_epochs": min(by_rows, by_tokens),
            "weight_decay": 0.2,
            "max_grad_norm": 0.0,
            "bf16": False,  # its products are too small to gain from it
            "load_best_model_at_end": False,  # the last is better than the luckiest
        }

    def prepare(self, texts: list[str], is_new: bool) -> None:
        encoder, config, tokenizer = self.model.model.encoder, self.model.config, self.classifier.tokenizer
        documents, pairs, total = self._counts(texts)
        self.tokens_a_text = total / len(texts)
        most = self.settings.most_pairs
        most = min(_PAIR_NUMBERS // config.num_labels, _MOST_PAIRS) if most is None else most
        encoder.votes.add_pairs(torch.from_numpy(pairs[:most]))
        config.num_pairs = len(encoder.votes.pair_keys)
        if encoder.scaler is not None:
            trust = torch.from_numpy(documents / (documents + _HALF_TRUSTED)).float()
            encoder.scaler.trust = trust if is_new else trust.maximum(encoder.scaler.trust)
        tokens = tokenizer.convert_ids_to_tokens(range(config.vocab_size))
        spellings = [token[len(CONTINUES) :] if token.startswith(CONTINUES) else f" {token}" for token in tokens]
        encoder.votes.token_rows = SpelledRows(encoder.votes.token_rows.weight, spellings, documents, len(texts))

    def rates(self) -> list[Rate]:
        votes = self.model.model.encoder.votes
        # Beside factors, pairs learn slowly, or they would learn each negation by heart.
        rate = _ROW_RATE / 2 if self.model.config.use_factors else _ROW_RATE
        pairs = [] if votes.pair_rows is None else [Rate(votes.pair_rows.parameters(), rate)]
        return [*super().rates(), Rate(votes.token_rows.parameters(), _ROW_RATE), *pairs]

    def optimizer(self, arguments: TrainingArguments) -> Optimizer:
        kind, settings = super().optimizer(arguments)
        if kind is not torch.optim.AdamW:
            return kind, settings
        # Sparse gradients cannot be exchanged between devices, clipped or unscaled.
        is_plain = arguments.world_size == 1 and not (arguments.max_grad_norm or arguments.fp16)
        for table in self._tables():
            table.sparse = is_plain and arguments.device.type in ("cpu", "cuda")
        return RowAdam, settings | {"tables": [table.weight for table in self._tables()]}

    def advance(self, progress: float) -> None:
        self.model.model.encoder.progress = progress

    def finish(self) -> None:
        for table in self._tables():
            table.sparse = False
        votes = self.model.model.encoder.votes
        votes.token_rows = votes.token_rows.merged()

    def _tables(self) -> list[Any]:
        votes = self.model.model.encoder.votes
        return [table for table in (self._embeddings(), votes.token_rows.table, votes.pair_rows) if table is not None]

    def _counts(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray, int]:
        """How many texts hold each token, the keys of the pairs that recur, the commonest first, and all tokens."""
        config, flat = self.model.config, FlatTokenizer.of(self.classifier.tokenizer)
        is_word = np.array([kind != str(NOT_A_WORD) for kind in (config.token_kinds or "").ljust(config.vocab_size)])
        documents, keys = np.zeros(config.vocab_size, dtype=np.int64), []
        for start in range(0, len(texts), _COUNTED_TOGETHER):
            tokens = flat(texts[start : start + _COUNTED_TOGETHER])
            ids, text = tokens.ids[is_word[tokens.ids]], tokens.text[is_word[tokens.ids]]
            documents += np.bincount(np.unique(text * PAIR_BASE + ids) % PAIR_BASE, minlength=len(documents))
            keys.append((ids[:-1] * PAIR_BASE + ids[1:])[text[:-1] == text[1:]])
        pairs, counts = np.unique(np.concatenate(keys), return_counts=True)
        return (
            documents,
            pairs[counts > 1][np.argsort(-counts[counts > 1], kind="stable")],
            int(counts.sum()) + len(texts),
        )
