"""The outlines of `ml-vae-p`: read from texts, drawn from codes, and written a row at a time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..modeling.mlvae.codes import as_codes, checked_codes
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..modeling.mlvae.outline import rows_of, sign_pattern
from ..text.batches import chunks
from .sentence_sampler import Paragraph, SentenceSampler

_ROWS_AT_ONCE = 256
_COOLING = 0.8  # the words' share of the temperature, since a row has already chosen what its sentence says


@torch.no_grad()
def read_outline(model: MLVAEForCausalLM, ids: list[int]) -> Tensor:
    """The outline of a tokenized text: (sentences, width), in float32 on the CPU."""
    rows = model.read_rows(torch.tensor([ids], device=model.device))[0].values
    return rows[rows[:, 0] > 0, 1:].float().cpu()


def draw_outlines(
    model: MLVAEForCausalLM, codes: Tensor, seeds: Tensor, temperature: float, sentences: int | None
) -> list[Tensor]:
    """An outline for each code. Its noise depends on its seed and its code alone."""
    outliner, noise = model.required_outliner(), None
    if temperature:
        keys = (seeds * 2**30 + sign_pattern(codes).to(seeds)).tolist()
        # The CPU's generator reads only a seed's low 32 bits, so the keys are mixed first.
        mixed = (int(np.random.SeedSequence(key % 2**64).generate_state(1)[0]) for key in keys)
        noise = torch.cat([outliner.draw_noise(1, temperature, torch.Generator().manual_seed(key)) for key in mixed])
    drawn = rows_of(outliner.draw(codes, noise, sentences or 1), model.config).float().cpu()
    return [rows[rows[:, 0] > 0, 1:][:sentences] for rows in drawn]


def is_one_outline(values: Any) -> bool:
    """True for one outline, and False for a list of them."""
    return np.ndim(values) < 3 if isinstance(values, Tensor | np.ndarray) else bool(values) and np.ndim(values[0]) < 2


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


def write_outlines(sampler: SentenceSampler, outlines: list[Tensor], codes: Tensor, seeds: Tensor) -> list[Paragraph]:
    """A sentence for each row. Its noise depends on the row and the seed, so it is the same wherever the row stands.

    Under `paragraph_ban`, one that repeats an earlier sentence is written again. The codes serve only `topic_pull`.
    """
    sampler = replace(sampler, temperature=_COOLING * sampler.temperature)
    counts = torch.tensor([len(outline) for outline in outlines], device=codes.device)
    rows = torch.cat(outlines).to(codes)
    latent = torch.cat([codes.repeat_interleave(counts, 0), functional.pad(rows, (1, 0), value=1.0)], dim=1)
    keys = seeds.repeat_interleave(counts) * 2**30 + sign_pattern(rows)

    def write(chosen: list[int], earlier: list[list[int]] | None = None) -> list[list[int]]:
        state = sampler.model.decoder.start(latent[chosen])
        return sampler.write_sentences(state, keys[chosen] * 0, keys[chosen], earlier)

    written = [ids for chosen in chunks(range(len(rows)), _ROWS_AT_ONCE) for ids in write(chosen)]
    spans = [range(end - len(own), end) for end, own in zip(counts.cumsum(0).tolist(), outlines, strict=True)]
    sampler.rewrite_repeats(written, spans, [[]] * len(spans), (), write)
    return [written[span.start : span.stop] for span in spans]
