"""The outlines of `ml-vae-p`: read from texts, drawn from codes, and checked as callers give them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from ..modeling.mlvae.codes import as_codes, checked_codes
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..modeling.mlvae.outline import rows_of, sign_pattern
from ..text.limits import warn_of_truncation
from .encoding import Encoder


@torch.no_grad()
def read_outline(encoder: Encoder, text: str) -> Tensor:
    """The outline of a text: (sentences, width), in float32 on the CPU. The tokenizer must be the decoder's."""
    ids, is_truncated = encoder.token_ids([text])
    warn_of_truncation(sum(is_truncated), 1, encoder.tokenizer.model_max_length)
    rows = encoder.model.read_rows(torch.tensor(ids, device=encoder.model.device))[0].values
    return rows[rows[:, 0] > 0, 1:].float().cpu()


def draw_outlines(
    model: MLVAEForCausalLM, codes: Tensor, seeds: Tensor, temperature: float, fewest: int
) -> list[Tensor]:
    """An outline of at least `fewest` rows for each code. Its noise depends on its seed and its code alone."""
    outliner, noise = model.required_outliner(), None
    if not len(codes):
        return []
    if temperature:
        keys = (seeds * 2**30 + sign_pattern(codes).to(seeds)).tolist()
        # The CPU's generator reads only a seed's low 32 bits, so the keys are mixed first.
        mixed = (int(np.random.SeedSequence(key % 2**64).generate_state(1)[0]) for key in keys)
        noise = torch.cat([outliner.draw_noise(1, temperature, torch.Generator().manual_seed(key)) for key in mixed])
    drawn = rows_of(outliner.draw(codes, noise, fewest), model.config).float().cpu()
    return [rows[rows[:, 0] > 0, 1:] for rows in drawn]


def with_outlines(codes: Tensor, outlines: list[Tensor]) -> Tensor:
    """Append an outline to each code, which gives the latent that the decoder reads."""
    rows = pad_sequence([functional.pad(outline, (1, 0), value=1.0) for outline in outlines], batch_first=True)
    return torch.cat([codes, rows.flatten(1).to(codes)], dim=1)


def is_one_outline(values: Any) -> bool:
    """Return True for one outline, and False for a list of them."""
    if isinstance(values, Tensor | np.ndarray):
        return np.ndim(values) < 3
    return bool(values) and np.ndim(values[0]) < 2


def checked_outline(model: MLVAEForCausalLM, outline: Any) -> Tensor:
    """A caller's outline as a tensor, from a tensor, an array or a list of rows."""
    width = model.required_outliner().config.outline_size
    if not len(outline):
        return torch.zeros(0, width)
    is_list = isinstance(outline, Sequence) and np.ndim(outline[0]) == 1
    rows = torch.cat([as_codes(row) for row in outline]) if is_list else as_codes(outline)
    if rows.shape[1:] != (width,) or not rows.isfinite().all():
        raise ValueError(f"An outline must be finite numbers, shaped (sentences, {width}), not {tuple(rows.shape)}.")
    return checked_codes(rows, (len(rows), width), torch.zeros(0))
