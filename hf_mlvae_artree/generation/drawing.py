"""Where the codes of new texts come from: saved directions and labels, and the seeds of their words."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral

import torch
from torch import Tensor

from ..configuration.mlvae import MLVAEConfig
from ..data.label_cells import label_key
from ..modeling.mlvae.latent import Gaussian

Seeds = int | Sequence[int]

_MOST_LISTED = 30


def seeds_for(seed: Seeds, count: int) -> Tensor:
    """One for each text."""
    values = seed.tolist() if hasattr(seed, "tolist") else seed
    seeds = list(values) if isinstance(values, Iterable) else [values] * count
    if len(seeds) != count:
        raise ValueError(f"There are {len(seeds)} seeds for {count} texts: give one number, or one for each.")
    if wrong := [value for value in seeds if not isinstance(value, Integral)]:
        raise ValueError(f"A seed must be a whole number, not {wrong[0]!r}.")
    return torch.tensor(seeds, dtype=torch.long)


def saved_direction(config: MLVAEConfig, name: str) -> list[float]:
    """One of `config.attributes`."""
    advice = "none: `mlvae train` saves one for each label, and `mlvae attribute` adds others"
    return config.attributes[_known_name(name, config.attributes, "attribute", advice)]


def known_label(config: MLVAEConfig, label: object) -> str:
    """As the model spells it."""
    return _known_name(str(label), config.label_codes, "label", "none to write by: train it with --by-label")


def label_prior(config: MLVAEConfig, labels: Sequence[object]) -> Gaussian:
    """Where the codes of each label's texts lie: (labels, latent)."""
    names = {label: known_label(config, label) for label in set(labels)}
    values = torch.tensor([config.label_codes[names[label]] for label in labels])
    return Gaussian(*values.view(len(labels), 2, config.latent_size).unbind(1))


def _known_name(name: str, saved: Mapping[str, object], kind: str, without_any: str) -> str:
    """Names are matched as labels are, whatever their case."""
    found = name if name in saved else {label_key(known): known for known in saved}.get(label_key(name.strip()))
    if found is None:
        listed = ", ".join(map(repr, list(saved)[:_MOST_LISTED])) + " and more" * (len(saved) > _MOST_LISTED)
        raise ValueError(f"The model has no {kind} {name!r}. It has {listed or without_any}.")
    return found
