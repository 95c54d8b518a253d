"""Codes as callers give them."""

import numpy as np
import torch
from torch import Tensor

from ..ops.matmul import at_least_float32

Codes = Tensor | np.ndarray


def as_codes(values: Codes | list[float]) -> Tensor:
    """(codes, latent), from one code or several."""
    return torch.atleast_2d(values if isinstance(values, Tensor) else torch.from_numpy(np.array(values)))


def checked_codes(values: Codes, shape: tuple[int, int], like: Tensor) -> Tensor:
    """On the device of a model's weight, and no more precise than it."""
    codes = values if isinstance(values, Tensor) else torch.from_numpy(np.array(values))
    if codes.shape != shape:
        raise ValueError(f"latent has shape {tuple(codes.shape)}, but must be {shape}.")
    return at_least_float32(codes.to(like.dtype).to(like.device))  # in this order, as MPS has no float64
