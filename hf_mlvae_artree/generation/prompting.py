"""Continue a prompt with a `LatentSpace`'s settings."""

from collections.abc import Iterator
from typing import Any

import torch

from ..configuration.decoding import DECODING_RULES
from ..modeling.batching import chunks
from ..modeling.mlvae.rules.chosen import default_settings
from ..text.limits import tokenize
from .latent_space import PARAGRAPHS_AT_ONCE, LatentSpace

_NEW_TOKENS = 1024
_PROMPT_TOKENS_AT_ONCE = 32_768


def continue_prompt(
    space: LatentSpace, prompt: str, count: int, condition: str | None, seed: int | None
) -> Iterator[str]:
    """Write `count` paragraphs that start with `prompt`. Each code is drawn given the condition, or else the prompt.

    Of the decoding rules, those apply that the space was given, and the defaults of those that follow prompts.
    """
    if space.model.config.conditional and condition is None:
        raise ValueError("This model is conditional: give --condition too.")
    if seed is not None:
        torch.manual_seed(seed)
    defaults = default_settings(space.model.writer, is_greedy=not space.temperature)
    settings: dict[str, Any] = {name: defaults[name] for name, row in DECODING_RULES.items() if row.follows_prompts}
    settings |= {"max_new_tokens": _NEW_TOKENS, "do_sample": bool(space.temperature)} | space.rules
    if space.temperature:
        settings |= {"temperature": space.temperature, "top_k": space.top_k}
    if condition is not None or (prompt.strip() and space.model.model.has_own_tokenizer):
        read = prompt if condition is None else condition
        settings["encoder_input_ids"] = torch.tensor(tokenize(space.encoder_tokenizer, [read]))
    input_ids = torch.tensor(tokenize(space.tokenizer, [prompt]))
    longest = max(input_ids.shape[1], settings.get("encoder_input_ids", input_ids).shape[1])
    for batch in chunks(range(count), min(PARAGRAPHS_AT_ONCE, max(_PROMPT_TOKENS_AT_ONCE // longest, 1))):
        ids = space.model.generate(input_ids, num_return_sequences=len(batch), **settings)
        yield from space.tokenizer.batch_decode(ids, skip_special_tokens=True)
