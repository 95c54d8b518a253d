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
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from ...configuration.mlvae import MLVAEConfig
from ...modeling.hub_weights import require_safetensors
from ...modeling.internals import cache_argument
from ...text.limits import MAX_TOKENS

_EXAMPLE = "HuggingFaceTB/SmolLM2-135M"
_TRIAL_PROMPTS = ["So", "It was late, and we left.", "We left"]  # of unequal lengths, so that some are padded
_TRIAL_ROWS = ([0, 1, 2], [0, 2], [0, 1])  # that go on after each step, so that one is dropped from the cache
# How far the logits may differ from those of `forward`, as a share of their spread. Rounding stays well below.
_FULL_PRECISION_ERROR = 0.005
_HALF_PRECISION_ERROR = 0.1


class Writer(NamedTuple):
    """A frozen language model with its tokenizer. A causal one can only write, and a masked one can only restyle."""

    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase

    @property
    def is_masked(self) -> bool:
        """Whether it fills gaps, and does not continue texts."""
        return any(kind.__name__.endswith("ForMaskedLM") for kind in type(self.model).__mro__)

    @property
    def token_limit(self) -> int:
        """How many tokens it can read at once."""
        return min(getattr(self.model.config, "max_position_embeddings", None) or MAX_TOKENS, MAX_TOKENS)

    def encode(self, texts: list[str]) -> list[list[int]]:
        """Each text's ids, after the start token if there is one. A text that spells a special token stays text."""
        start = [] if self.tokenizer.bos_token_id is None else [self.tokenizer.bos_token_id]
        encoded = self.tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False)
        return [start + ids for ids in encoded["input_ids"]]

    @torch.no_grad()
    def likeliest(self, prompt: str, endings: list[str]) -> str:
        """Of some short texts, the one whose tokens are likeliest, on average, after a prompt. Blank ones lose."""
        endings = list(dict.fromkeys(ending for ending in endings if ending))
        if len(endings) < 2:
            return "".join(endings)
        encoded = self.encode([prompt, *(prompt + ending for ending in endings)])
        known, *rows = (ids[: self.token_limit] for ids in encoded)
        ids = pad_sequence([torch.tensor(row) for row in rows], True, end_id(self.tokenizer)).to(self.model.device)
        start = max(min(len(known), *(len(row) - 1 for row in rows)), 1)  # the first token that is scored
        logits = self.model(ids, attention_mask=torch.ones_like(ids), use_cache=False).logits
        nats = functional.cross_entropy(logits[:, start - 1 : -1].float().mT, ids[:, start:], reduction="none")
        means = [own[: len(row) - start].mean() for own, row in zip(nats, rows, strict=True)]
        return endings[int(torch.stack(means).argmin())]


WriterLike = str | os.PathLike[str] | tuple[PreTrainedModel, PreTrainedTokenizerBase]


def open_writer(given: WriterLike, device: torch.device) -> Writer:
    """Load a writer unless it is open already, and refuse a causal one that `Continuation` would run wrongly."""
    model, tokenizer = given if isinstance(given, tuple) else load_writer(given, device)
    writer = Writer(model.eval(), tokenizer)
    if not writer.is_masked:
        _check_against_forward(writer)
    return writer


def load_writer(name: str | os.PathLike[str], device: torch.device, **hub: Any) -> Writer:
    """Load a folder or Hub id onto `device`."""
    config = AutoConfig.from_pretrained(name, trust_remote_code=False, **hub)
    auto_class = _auto_class(config)
    if auto_class is None:
        raise ValueError(f"{name} cannot be a writer: give a language model such as {_EXAMPLE}.")
    require_safetensors(name, **hub)
    dtype = torch.float32 if device.type == "cpu" else "auto"  # most CPUs only emulate half precision
    model = auto_class.from_pretrained(name, use_safetensors=True, dtype=dtype, **hub)
    return Writer(model.to(device), AutoTokenizer.from_pretrained(name, **hub))


def _auto_class(config: PreTrainedConfig) -> Any:
    """The class that opens a language model with this config, or None if it is no language model."""
    architectures = config.architectures or ()
    if config.is_encoder_decoder or isinstance(config, MLVAEConfig):
        return None
    if any(name.endswith("ForMaskedLM") for name in architectures):
        return AutoModelForMaskedLM
    if any(name.endswith(("ForCausalLM", "LMHeadModel")) for name in architectures):
        return AutoModelForCausalLM
    is_encoder = getattr(config, "is_decoder", None) is False
    return AutoModelForCausalLM if type(config) in MODEL_FOR_CAUSAL_LM_MAPPING and not is_encoder else None


@torch.no_grad()
def _check_against_forward(writer: Writer) -> None:
    """Some recurrent models read padding as text, or keep a state from which no row can be dropped."""
    model = writer.model
    refusal = (
        f"{type(model).__name__} cannot be a writer: in a batch, token by token, it does not give the logits of its "
        f"own forward. Give another language model, such as {_EXAMPLE}."
    )
    end_id(writer.tokenizer)  # whose lack has a message of its own
    rows, token = writer.encode(_TRIAL_PROMPTS), writer.encode(["a"])[0][-1]
    stepped, whole = [], []
    try:
        texts = Continuation(writer, _TRIAL_PROMPTS)
        for going in _TRIAL_ROWS:
            stepped.append(texts.logits())
            whole += [ids[len(ids) - seen :] for ids, seen in zip(rows, texts.visible.tolist(), strict=True)]
            texts.extend(torch.full((len(rows),), token), torch.tensor(going))
            rows = [[*rows[row], token] for row in going]
    except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(refusal) from error
    alone = [model(torch.tensor([ids], device=model.device), use_cache=False).logits[0, -1] for ids in whole]
    found, expected = torch.cat(stepped), torch.stack(alone).float()
    is_known = expected.isfinite().all(0)  # some models bar tokens by an infinite logit
    errors = (found - expected)[:, is_known].std(1) / expected[:, is_known].std(1)
    allowed = _FULL_PRECISION_ERROR if model.dtype.itemsize >= 4 else _HALF_PRECISION_ERROR
    if not (errors <= allowed).all():
        raise ValueError(refusal)


class Continuation:
    """A batch of texts that a causal writer extends. Unlike `generate`, it can drop the rows that are finished."""

    def __init__(self, writer: Writer, prompts: list[str]) -> None:
        self.model, self.limit = writer.model, writer.token_limit
        self.arguments = inspect.signature(self.model.forward).parameters
        self.cache_name = cache_argument(self.model)
        rows = writer.encode(prompts)
        width = max(map(len, rows))
        self.ids = torch.tensor([[end_id(writer.tokenizer)] * (width - len(ids)) + ids for ids in rows])
        self.visible = torch.tensor([len(ids) for ids in rows])  # how many of each row's last tokens are in view
        self.cache: Any = None
        self.width = 0  # the number of places that the writer reads, with padding

    def logits(self) -> Tensor:
        """(rows, vocabulary), for each row's next token. A row that passes the limit loses its first half from view."""
        if self.cache is None or self.width > self.limit:
            self.visible[self.visible > self.limit] = self.limit // 2
            self.cache, self.width = None, int(self.visible.max())
        mask = (torch.arange(self.width, 0, -1) <= self.visible[:, None]).long().to(self.model.device)
        unread = self.width if self.cache is None else 1
        optional = {"position_ids": (mask.cumsum(1) - 1).clamp(min=0)[:, -unread:], "logits_to_keep": 1}
        inputs = self.model.prepare_inputs_for_generation(
            self.ids[:, -unread:].to(self.model.device),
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
        self.visible = self.visible[going] + 1
        self.width += 1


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


def continuations(tokenizer: PreTrainedTokenizerBase, ids: Tensor, start: int) -> list[str]:
    """The text that each row adds from token `start` on. It keeps its first space, which decoding alone may drop."""
    before = decoded(tokenizer, ids[:, start - 1 : start].tolist())
    after = decoded(tokenizer, ids[:, start - 1 :].tolist())
    return [longer[len(shorter) :] for shorter, longer in zip(before, after, strict=True)]
