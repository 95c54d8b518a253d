"""The outlines of `ml-vae-p`: read from texts, planned from codes, and written a row at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..modeling.mlvae.codes import as_codes, checked_codes
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..modeling.mlvae.outline import rows_of, sign_pattern
from .sentence_writer import Paragraph, SentenceWriter

_ROWS_AT_ONCE = 256


@torch.no_grad()
def read_outline(model: MLVAEForCausalLM, ids: list[int]) -> Tensor:
    """Of a tokenized text: (sentences, width), in float32 on the CPU."""
    rows = model.read_rows(torch.tensor([ids], device=model.device))[0].values
    return rows[rows[:, 0] > 0, 1:].float().cpu()


def plan_outlines(
    model: MLVAEForCausalLM, codes: Tensor, seeds: Tensor, temperature: float, sentences: int | None
) -> list[Tensor]:
    """An outline for each code. Its noise depends on its seed and its code alone."""
    outliner, noise = model.required_outliner(), None
    if temperature:
        keys = (seeds * 2**30 + sign_pattern(codes).to(seeds)).tolist()
        # The CPU's generator reads only a seed's low 32 bits, so the keys are mixed first.
        mixed = (int(np.random.SeedSequence(key % 2**64).generate_state(1)[0]) for key in keys)
        noise = torch.cat([outliner.draw_noise(1, temperature, torch.Generator().manual_seed(key)) for key in mixed])
    planned = rows_of(outliner.plan(codes, noise, sentences or 1), model.config).float().cpu()
    return [rows[rows[:, 0] > 0, 1:][:sentences] for rows in planned]


def is_one_outline(values: Any) -> bool:
    """And not a list of them."""
    return np.ndim(values) < 3 if isinstance(values, Tensor | np.ndarray) else bool(values) and np.ndim(values[0]) < 2


def checked_outline(model: MLVAEForCausalLM, outline: Any) -> Tensor:
    """A caller's rows: a tensor, an array or a list of rows."""
    width = model.required_outliner().config.outline_size
    if not len(outline):
        return torch.zeros(0, width)
    is_list = isinstance(outline, Sequence) and np.ndim(outline[0]) == 1
    rows = torch.cat([as_codes(row) for row in outline]) if is_list else as_codes(outline)
    if rows.shape[1:] != (width,) or not rows.isfinite().all():
        raise ValueError(f"An outline must be finite numbers, shaped (sentences, {width}), not {tuple(rows.shape)}.")
    return checked_codes(rows, (len(rows), width), torch.zeros(0))


def write_outlines(writer: SentenceWriter, outlines: list[Tensor], codes: Tensor, seeds: Tensor) -> list[Paragraph]:
    """A sentence's noise depends on its row and the seed, so it stays the same wherever the row is moved.

    The codes serve only the rule `topic_pull`.
    """
    counts = torch.tensor([len(outline) for outline in outlines], device=codes.device)
    rows = torch.cat(outlines).to(codes)
    latent = torch.cat([codes.repeat_interleave(counts, 0), functional.pad(rows, (1, 0), value=1.0)], dim=1)
    keys = seeds.repeat_interleave(counts) * 2**30 + sign_pattern(rows)
    written: list[list[int]] = []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        batch = slice(start, start + _ROWS_AT_ONCE)
        written += writer.write_sentences(writer.model.decoder.start(latent[batch]), keys[batch] * 0, keys[batch])
    ends = counts.cumsum(0).tolist()
    return [written[end - len(outline) : end] for end, outline in zip(ends, outlines, strict=True)]
