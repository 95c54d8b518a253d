"""Continue a prompt with a `LatentSpace`'s settings."""

from typing import Any

import torch

from ..running.batching import chunks
from ..text.limits import tokenize
from .latent_space import PARAGRAPHS_AT_ONCE, LatentSpace

_NEW_TOKENS = 1024


def continue_prompt(space: LatentSpace, prompt: str, count: int, condition: str | None, seed: int | None) -> list[str]:
    """Write `count` paragraphs that start with `prompt`. Each code is drawn given the condition, or else the prompt."""
    if space.model.config.conditional and condition is None:
        raise ValueError("This model is conditional: give --condition too.")
    if seed is not None:
        torch.manual_seed(seed)
    settings: dict[str, Any] = {"do_sample": False}
    if space.temperature:
        settings = {"do_sample": True, "temperature": space.temperature, "top_k": space.top_k}
    if condition is not None or (prompt.strip() and space.model.config.encoder_config is not None):
        read = prompt if condition is None else condition
        settings["encoder_input_ids"] = torch.tensor(tokenize(space.encoder_tokenizer, [read]))
    input_ids = torch.tensor(tokenize(space.tokenizer, [prompt]))
    texts = []
    for batch in chunks(range(count), PARAGRAPHS_AT_ONCE):
        ids = space.model.generate(input_ids, num_return_sequences=len(batch), max_new_tokens=_NEW_TOKENS, **settings)
        texts += space.tokenizer.batch_decode(ids, skip_special_tokens=True)
    return texts
