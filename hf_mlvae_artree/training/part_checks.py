"""Before training, compare what a pretrained part gives through us with what it gives by itself."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn import functional
from transformers import BatchEncoding, PreTrainedModel, PreTrainedTokenizerFast

from ..modeling.mlvae.models import MLVAEForCausalLM
from ..modeling.mlvae.pretrained_decoder import PretrainedDecoder
from ..modeling.pretrained import token_states

AS_ENCODER = "a text encoder, as BERT, RoBERTa and MiniLM can"
AS_DECODER = "a decoder, as GPT-2, OPT and Llama can"

_TEXT = "The parcel came late. It was not broken, though."
_PADDING = 3  # tokens, on the left
_TOLERANCE = 2e-3  # of the outputs' spread


class _MismatchError(Exception):
    """Its message completes a refusal."""


@contextmanager
def refusing(name: str, role: str) -> Iterator[None]:
    """Turn whatever goes wrong while a part is tried out into one refusal that names it."""
    try:
        yield
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        cause = (
            str(error) if isinstance(error, _MismatchError) else f"it fails with {type(error).__name__}: {first_line}"
        )
        raise ValueError(f"{name} cannot serve as {role}: {cause.rstrip('.')}.") from error


@torch.no_grad()
def check_encoder(model: PreTrainedModel, tokenizer: PreTrainedTokenizerFast) -> None:
    """We give it token ids alone, in padded batches, and expect one state of `hidden_size` for each token."""
    inputs = _tokenized(tokenizer)
    own = model.eval()(**inputs, return_dict=True).last_hidden_state[0]
    if own.shape != (inputs["input_ids"].shape[1], model.config.hidden_size):
        raise _MismatchError(f"it does not give a state of its hidden_size, {model.config.hidden_size}, for each token")
    ids = inputs["input_ids"]
    ids = torch.cat([functional.pad(ids, (_PADDING, 0), value=tokenizer.pad_token_id), _lengthened(ids)])
    ours = token_states(model, ids != tokenizer.pad_token_id, input_ids=ids)[: len(own)]
    _require_close(ours, own, "given padded token ids alone, it gives other states than it does with its own tokenizer")


@torch.no_grad()
def check_decoder(model: MLVAEForCausalLM, tokenizer: PreTrainedTokenizerFast) -> None:
    """A new ml-VAE must be the language model itself, both in training and token by token."""
    decoder, config = model.eval().decoder, model.config
    assert isinstance(decoder, PretrainedDecoder)
    ids = _tokenized(tokenizer)["input_ids"][:, :-1]  # the end token is never read
    own = decoder.language_model(ids.masked_fill(ids == config.bos_token_id, decoder.start_token_id)).logits[0]
    ids = torch.cat([functional.pad(ids, (_PADDING, 0), value=config.pad_token_id), _lengthened(ids)])
    latent = torch.zeros(2, config.latent_size)
    whole = model(ids, latent=latent).logits[0, _PADDING:]
    _require_close(whole, own, "it computes its logits in a way that this package does not follow")

    # As in writing: the rows are reordered, and a state is used twice.
    state = model(ids[:, :-2], latent=latent, use_cache=True).state.select(torch.tensor([1, 0]))
    steps = []
    for tokens in ids.flip(0)[:, -2:].split(1, dim=1):
        model(ids[:, -3:-2], state=state)
        output = model(tokens, state=state)
        steps.append(output.logits[1, -1])
        state = output.state
    fault = "token by token it gives other logits than for the whole text, so it looks ahead or its cache is recurrent"
    _require_close(torch.stack(steps), own[-2:], fault)


def _tokenized(tokenizer: PreTrainedTokenizerFast) -> BatchEncoding:
    return tokenizer([_TEXT], truncation=True, max_length=tokenizer.model_max_length - _PADDING, return_tensors="pt")


def _lengthened(ids: Tensor) -> Tensor:
    """Another text, which needs no padding."""
    return torch.cat([ids[:, :-1], ids[:, 1 : 1 + _PADDING], ids[:, -1:]], dim=1)


def _require_close(ours: Tensor, own: Tensor, fault: str) -> None:
    if ours.shape != own.shape or not (ours - own).abs().max() <= _TOLERANCE * own.std():
        raise _MismatchError(fault)
