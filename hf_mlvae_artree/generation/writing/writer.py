"""Open a writer, and run it one token at a time."""

import inspect
import os
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from ...configuration.mlvae import MLVAEConfig
from ...modeling.internals import cache_argument
from ...text.limits import MAX_TOKENS


class Writer(NamedTuple):
    """A frozen language model with its tokenizer. A masked one can only restyle."""

    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase

    @property
    def is_masked(self) -> bool:
        """Whether it fills gaps, and does not continue texts."""
        return type(self.model).__name__.endswith("ForMaskedLM")


WriterLike = str | os.PathLike[str] | tuple[PreTrainedModel, PreTrainedTokenizerBase]


def open_writer(writer: WriterLike, device: torch.device, **hub: Any) -> Writer:
    """Load a folder or Hub id onto `device`. A model and tokenizer that are already open stay where they are."""
    if isinstance(writer, tuple):
        return Writer(writer[0].eval(), writer[1])
    config = AutoConfig.from_pretrained(writer, trust_remote_code=False, **hub)
    is_masked = any(name.endswith("ForMaskedLM") for name in config.architectures or ())
    is_causal = type(config) in MODEL_FOR_CAUSAL_LM_MAPPING and getattr(config, "is_decoder", None) is not False
    is_causal |= any(name.endswith(("ForCausalLM", "LMHeadModel")) for name in config.architectures or ())
    if config.is_encoder_decoder or isinstance(config, MLVAEConfig) or not (is_masked or is_causal):
        raise ValueError(f"{writer} cannot be a writer: give a language model such as HuggingFaceTB/SmolLM2-135M.")
    dtype = torch.float32 if device.type == "cpu" else "auto"  # most CPUs only emulate half precision
    kind = AutoModelForMaskedLM if is_masked else AutoModelForCausalLM
    model = kind.from_pretrained(writer, use_safetensors=True, dtype=dtype, **hub)
    return Writer(model.to(device), AutoTokenizer.from_pretrained(writer, **hub))


@torch.no_grad()
def likeliest(writer: Writer, prompt: str, endings: list[str]) -> str:
    """Of some short texts, the one whose tokens a causal writer finds likeliest, on average, after a prompt."""
    if len(endings := list(dict.fromkeys(filter(None, endings)))) < 2:
        return "".join(endings)
    known, *rows = (row[: _limit(writer)] for row in _encoded(writer, [prompt, *(prompt + own for own in endings)]))
    ids = pad_sequence(list(map(torch.tensor, rows)), True, end_id(writer.tokenizer)).to(writer.model.device)
    start = max(min(len(known), *(len(row) - 1 for row in rows)), 1)
    logits = writer.model(ids, attention_mask=torch.ones_like(ids), use_cache=False).logits[:, start - 1 : -1].float()
    nats = functional.cross_entropy(logits.mT, ids[:, start:], reduction="none")
    return endings[
        int(torch.stack([own[: len(row) - start].mean() for own, row in zip(nats, rows, strict=True)]).argmin())
    ]


def _encoded(writer: Writer, texts: list[str]) -> list[list[int]]:
    tokenizer = writer.tokenizer
    start = [] if tokenizer.bos_token_id is None else [tokenizer.bos_token_id]
    encoded = tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"]
    return [start + ids for ids in encoded]


def _limit(writer: Writer) -> int:
    return min(getattr(writer.model.config, "max_position_embeddings", None) or MAX_TOKENS, MAX_TOKENS)


class Continuation:
    """A batch of texts that a causal writer extends. Unlike `generate`, it can drop the rows that are finished."""

    def __init__(self, writer: Writer, prompts: list[str]) -> None:
        self.model, tokenizer = writer
        self.limit, rows = _limit(writer), _encoded(writer, prompts)
        self.arguments, self.cache_name = inspect.signature(self.model.forward).parameters, cache_argument(self.model)
        width = max(map(len, rows))
        self.ids = torch.tensor([[end_id(tokenizer)] * (width - len(ids)) + ids for ids in rows])
        self.seen = torch.tensor(list(map(len, rows)))  # how many of each row's last tokens are in view
        self.cache, self.width = None, 0  # the writer's state, and the number of places that it has read

    def logits(self) -> Tensor:
        """(rows, vocabulary), for each row's next token. A row that passes the limit loses its first half from view."""
        if self.cache is None or self.width > self.limit:
            self.seen[self.seen > self.limit] = self.limit // 2
            self.cache, self.width = None, int(self.seen.max())
        mask = (torch.arange(self.width, 0, -1) <= self.seen[:, None]).long().to(self.model.device)
        new = self.width if self.cache is None else 1
        optional = {"position_ids": (mask.cumsum(1) - 1).clamp(min=0)[:, -new:], "logits_to_keep": 1}
        inputs = self.model.prepare_inputs_for_generation(
            self.ids[:, -new:].to(self.model.device),
            attention_mask=mask,
            use_cache=True,
            is_first_iteration=self.cache is None,
            **{self.cache_name: self.cache},
            **{name: value for name, value in optional.items() if name in self.arguments},
        )
        output = self.model(**inputs)
        self.cache = output.get(self.cache_name)  # a model that gives none reads the whole text each time
        return output.logits[:, -1].float()

    def extend(self, tokens: Tensor, going: Tensor) -> None:
        """Add a token to each row, and keep the rows with these indices."""
        if len(going) < len(self.ids) and self.cache is not None:
            self.cache.reorder_cache(going.to(self.model.device))
        self.ids = torch.cat([self.ids, tokens[:, None]], dim=1)[going]
        self.seen, self.width = self.seen[going] + 1, self.width + 1


def end_id(tokenizer: PreTrainedTokenizerBase) -> int:
    """The token that ends a text."""
    found = tokenizer.sep_token_id if tokenizer.eos_token_id is None else tokenizer.eos_token_id
    if found is None:
        raise ValueError("The writer's tokenizer has no end token: set its eos_token.")
    return found


def decoded(tokenizer: PreTrainedTokenizerBase, rows: list[list[int]]) -> list[str]:
    """The texts of token ids, without special tokens, and with their spaces as the tokens have them."""
    if tokenizer.is_fast:  # many times quicker
        return tokenizer.backend_tokenizer.decode_batch(rows)
    return tokenizer.batch_decode(rows, skip_special_tokens=True, clean_up_tokenization_spaces=False)
