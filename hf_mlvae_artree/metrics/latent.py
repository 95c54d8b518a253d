"""How much the codes say about the texts."""

import math
from typing import Any

import datasets
import numpy as np
import torch

from ..modeling.mlvae.latent import Gaussian
from .base import NUMBER, LocalMetric

_ACTIVE_VARIANCE = 0.01


def active_units(means: np.ndarray) -> np.ndarray:
    """From posterior means, (texts, layers, latent): how many units of each layer vary between texts."""
    return (means.var(axis=0) > _ACTIVE_VARIANCE).sum(axis=-1)


class MutualInformation(LocalMetric):
    """I(x; z) in nats, with the mixture of all the texts' posteriors as q(z). It cannot exceed log(texts)."""

    inputs = {"mean": datasets.List(NUMBER), "log_variance": datasets.List(NUMBER)}  # noqa: RUF012

    def _compute(self, mean: Any, log_variance: Any, seed: int = 0) -> dict[str, float]:
        posterior = Gaussian(*(torch.tensor(list(values), dtype=torch.float64) for values in (mean, log_variance)))
        noise = torch.randn(posterior.mean.shape, generator=torch.Generator().manual_seed(seed))
        codes, count = posterior.draw(noise), len(posterior.mean)
        chunks = codes.split(max(2**22 // codes.numel(), 1))
        mixture = torch.cat([posterior.log_density(chunk[:, None]).logsumexp(1) for chunk in chunks]) - math.log(count)
        # One text's estimate can be below zero, so the mean over few or collapsed texts can be too.
        return {"mutual_information": max((posterior.log_density(codes) - mixture).mean().item(), 0.0)}
