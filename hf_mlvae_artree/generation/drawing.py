"""Where the codes of new texts come from: saved directions and labels, and the seeds of their words."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Integral

import numpy as np
import torch
from torch import Tensor

from ..configuration.mlvae import MLVAEConfig
from ..data.label_cells import label_key
from ..modeling.mlvae.codes import Codes, as_codes
from ..modeling.mlvae.latent import Gaussian
from ..modeling.mlvae.models import MLVAEForCausalLM
from .encoding import Encoder

Seeds = int | Sequence[int]

_MOST_LISTED = 30  # names in an error
_CODES_AT_ONCE = 16_384  # so that a stream of any length starts at once


def seeds_for(seed: Seeds, count: int) -> Tensor:
    """A seed for each of `count` texts, from one seed for all or from one for each."""
    values = seed.tolist() if hasattr(seed, "tolist") else seed
    seeds = list(values) if isinstance(values, Iterable) else [values] * count
    if len(seeds) != count:
        raise ValueError(f"There are {len(seeds)} seeds for {count} texts: give one number, or one for each.")
    for value in seeds:
        if not isinstance(value, Integral):
            raise ValueError(f"A seed must be a whole number, not {value!r}.")
    return torch.tensor(seeds, dtype=torch.long)


def code_source(
    encoder: Encoder, count: int, conditions: list[str] | None, labels: list[object] | None, prompt: str
) -> Gaussian | None:
    """What the codes of `count` new texts are drawn from. None stands for the prior."""
    model = encoder.model
    model.forget_if_trained()
    if count < 0:
        raise ValueError(f"n is {count}, but cannot be negative.")
    if conditions is not None and labels is not None:
        raise ValueError("Give a condition or a label, not both.")
    if labels is not None:
        source = label_prior(model.config, labels)
    elif conditions is not None:
        source = encoder.posterior(conditions)
    elif model.config.conditional:
        raise ValueError("This model is conditional: give a condition (--condition) to write about.")
    elif prompt.strip() and model.model.has_latent:
        source = encoder.posterior([prompt])
    else:
        return None
    if len(source.mean) not in (1, count):
        kind = "conditions" if labels is None else "labels"
        raise ValueError(f"There are {len(source.mean)} {kind} for n = {count}: give one, or one for each.")
    return source


@torch.no_grad()
def draw_codes(
    model: MLVAEForCausalLM, count: int, source: Gaussian | None, seed: Seeds | None
) -> Iterator[tuple[Tensor, Tensor]]:
    """Batches of codes on the CPU, each with a seed for its words.

    They come from the prior, or from a `source` with one row or `count` rows. With a seed for each, a code depends on
    its own seed alone.
    """

    def draw(rows: range, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        if source is None:
            codes = model.model.sample_prior(len(rows), generator)
        else:
            own = Gaussian(*(part.expand(count, -1)[rows.start : rows.stop] for part in source))
            codes = own.draw(torch.randn(own.mean.shape, generator=generator))
        return codes.cpu(), torch.randint(2**31, (len(rows),), generator=generator)

    batches = (range(start, min(start + _CODES_AT_ONCE, count)) for start in range(0, count, _CODES_AT_ONCE))
    if seed is None or not np.ndim(seed):
        generator = None if seed is None else torch.Generator().manual_seed(int(np.asarray(seed)))
        for rows in batches:
            yield draw(rows, generator)
    else:
        seeds = seeds_for(seed, count).tolist()
        for rows in batches:
            drawn = [draw(range(row, row + 1), torch.Generator().manual_seed(seeds[row])) for row in rows]
            yield torch.cat([code for code, _ in drawn]), torch.cat([word_seed for _, word_seed in drawn])


def directions_between(means: Tensor, counts: Tensor) -> Tensor:
    """For groups of texts, with these (groups, latent) mean codes and sizes: the direction to each from all others."""
    sums = counts[:, None] * means
    return means - (sums.sum(0) - sums) / (counts.sum() - counts[:, None])


def scaled_direction(model: MLVAEForCausalLM, attribute: Codes | str, strength: float) -> Tensor:
    """A direction, or the one that is saved under a name, times a strength: (1, latent), on the CPU."""
    model.forget_if_trained()
    if not torch.as_tensor(strength).isfinite().all():
        raise ValueError(f"strength is {strength}, but must be a finite number.")
    values = _saved_direction(model.config, attribute) if isinstance(attribute, str) else attribute
    scaled = strength * model.checked_latent(as_codes(values), 1).cpu()
    if not scaled.isfinite().all():
        raise ValueError("The direction must be finite numbers.")
    return scaled


def _saved_direction(config: MLVAEConfig, name: str) -> list[float]:
    advice = "none: `mlvae train` saves one for each label, `mlvae attribute` adds others, and fine-tuning drops them"
    return config.attributes[_known_name(name, config.attributes, "attribute", advice)]


def known_label(config: MLVAEConfig, label: object) -> str:
    """The label as the model spells it, or an error if it cannot write by that label."""
    return _known_name(str(label), config.label_codes, "label", "none to write by: train it with --by-label")


def label_prior(config: MLVAEConfig, labels: Sequence[object]) -> Gaussian:
    """Where the codes of each label's texts lie: (labels, latent)."""
    names = {label: known_label(config, label) for label in set(labels)}
    values = torch.tensor([config.label_codes[names[label]] for label in labels])
    return Gaussian(*values.view(len(labels), 2, config.latent_size).unbind(1))


def _known_name(name: str, saved: Mapping[str, object], kind: str, without_any: str) -> str:
    """The saved name that matches, whatever its case."""
    found = name if name in saved else {label_key(known): known for known in saved}.get(label_key(name.strip()))
    if found is None:
        listed = ", ".join(map(repr, list(saved)[:_MOST_LISTED]))
        if len(saved) > _MOST_LISTED:
            listed += " and more"
        raise ValueError(f"The model has no {kind} {name!r}. It has {listed or without_any}.")
    return found
