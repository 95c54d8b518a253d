"""Language models that say which words fit a gap in a sentence, and what a sentence costs."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel, PreTrainedTokenizerFast

from ...modeling.batching import by_length
from .words import IDEOGRAPHS, is_word

_BATCH_TOKENS = 512  # whose logits are held at once
_ENGLISH, _COMMONEST_TOKENS = (" the", "The", " and", " you", " this"), 1000


class Gap(NamedTuple):
    """A place in a sentence where a word may go."""

    before: str
    old: str  # what stood there
    after: str


class Lexis(NamedTuple):
    """What a tokenizer shows of its language."""

    tokens: dict[str, int]  # the lower-case words that have a token of their own
    is_cased: bool
    is_english: bool

    @classmethod
    def of(cls, tokenizer: PreTrainedTokenizerFast) -> "Lexis":
        """Each token is decoded after a letter, since some decoders strip a text's first space."""
        lead = tokenizer.encode("a", add_special_tokens=False)[:1]
        decoded = tokenizer.backend_tokenizer.decode_batch([[*lead, token] for token in range(len(tokenizer))])
        texts = [text[1:] for text in decoded]
        tokens = {
            text.strip(): token
            for token, text in enumerate(texts)
            if re.fullmatch(rf" \S+| ?[{IDEOGRAPHS}]{{1,4}}", text) and text == text.lower() and is_word(text.strip())
        }
        is_cased = any(len(text.strip()) > 1 and text != text.lower() for text in texts)
        return cls(tokens, is_cased, not set(_ENGLISH).isdisjoint(texts[:_COMMONEST_TOKENS]))

    def spelled(self, text: str) -> str:
        """The text as the training texts would have had it."""
        return (text if self.is_cased else text.lower()).replace("’", "'")


class LanguageModel(NamedTuple):
    """A causal or masked model. An ml-VAE's decoder has the `code` under which it reads."""

    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerFast
    lexis: Lexis
    code: Tensor | None = None

    @property
    def is_masked(self) -> bool:
        """Whether it sees both sides of a gap."""
        return type(self.model).__name__.endswith("ForMaskedLM")

    def opposite(self) -> "LanguageModel":
        """The same model under the opposite code, which expects the words that are to be replaced."""
        return self if self.code is None else self._replace(code=-self.code)

    def fits(self, gaps: Sequence[Gap]) -> Tensor:
        """(gaps, the words of the lexis): log probabilities."""
        if self.is_masked:
            # Each side by itself, since a user's text may spell the mask.
            befores, afters = (
                self.tokenizer(side, split_special_tokens=True)["input_ids"]
                for side in ([gap.before for gap in gaps], [gap.after for gap in gaps])
            )
            mask = self.tokenizer.mask_token_id
            rows = [[*before[:-1], mask, *after[1:]] for before, after in zip(befores, afters, strict=True)]
            places = [len(before) - 1 for before in befores]
        else:
            rows = self._encoded([gap.before for gap in gaps])[0]
            places = [len(row) - 1 for row in rows]
        logits = torch.stack(self._map(rows, lambda index, logits: logits[places[index]].clone()))
        return logits.log_softmax(1).cpu()[:, list(self.lexis.tokens.values())]

    @torch.no_grad()
    def likeness(self, gaps: Sequence[Gap]) -> Tensor:
        """(gaps, the words of the lexis): each one's cosine to what stood there. Opposites are alike in this sense."""
        table = self.model.get_input_embeddings().weight.float()
        words = table[list(self.lexis.tokens.values())]
        rows = self.tokenizer([f" {gap.old.lower()}".rstrip() for gap in gaps], add_special_tokens=False)["input_ids"]
        centre = table.mean(0)
        olds = torch.stack([functional.normalize(table[row] - centre).sum(0) for row in rows])
        return (functional.normalize(olds) @ functional.normalize(words - centre).T).cpu()

    def costs(self, texts: Sequence[str]) -> list[list[tuple[int, float]]]:
        """With a causal model: for each token of each text, the place where it ends and its nats."""
        rows, ends = self._encoded(texts)
        for text, row, own in zip(texts, rows, ends, strict=True):
            if text[-1:].isalnum():  # no mark says that it ends here
                row.append(self.tokenizer.eos_token_id)
                own.append(len(text) + 1)

        def nats(index: int, logits: Tensor) -> list[tuple[int, float]]:
            targets = torch.tensor(rows[index][1:], dtype=torch.long, device=logits.device)
            each = functional.cross_entropy(logits[: len(targets)], targets, reduction="none")
            return list(zip(ends[index], each.tolist(), strict=True))

        return self._map(rows, nats)

    def _encoded(self, texts: Sequence[str]) -> tuple[list[list[int]], list[list[int]]]:
        """The ids after a start token, and where in the text each of them ends."""
        tokenizer = self.tokenizer
        encoded = tokenizer(list(map(self.lexis.spelled, texts)), add_special_tokens=False, return_offsets_mapping=True)
        first = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        ends = [[end for _, end in offsets] for offsets in encoded["offset_mapping"]]
        return [[first, *row] for row in encoded["input_ids"]], ends

    @torch.no_grad()
    def _map(self, rows: list[list[int]], use: Callable[[int, Tensor], Any]) -> list[Any]:
        """Call `use` with each row's index and logits."""
        found: dict[int, Any] = {}
        for batch in by_length(rows, _BATCH_TOKENS):
            ids = pad_sequence([torch.tensor(rows[index]) for index in batch], True, -1).to(self.model.device)
            code = {} if self.code is None else {"latent": self.code.expand(len(batch), -1)}
            logits = self.model(ids.clamp(min=0), attention_mask=(ids >= 0).long(), use_cache=False, **code).logits
            found |= {index: use(index, row) for index, row in zip(batch, logits.float(), strict=True)}
        return [found[index] for index in range(len(rows))]
