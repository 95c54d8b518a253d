"""The output layer and its cross-entropy in one, a chunk of tokens at a time, so the logits are never all in memory."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

from ..layers import weight_and_bias
from ..ops.matmul import at_least_float32, round_rows, working_dtype

# Logits in one chunk: on a CPU few enough to stay in cache, elsewhere enough to hide the cost of launching kernels.
_CPU_CHUNK, _DEVICE_CHUNK = 2**22, 2**27
# Rows that share one sample of the vocabulary on a CPU. Fewer rows have fewer distinct targets to score.
_SAMPLED_ROWS = 768


class LogitScale(NamedTuple):
    """What some language models do to their output layer's result: multiply it, and then bound it by a tanh."""

    factor: float = 1.0
    cap: float | None = None

    def __call__(self, logits: Tensor) -> Tensor:
        logits = logits if self.factor == 1 else logits * self.factor
        return logits if self.cap is None else (logits / self.cap).tanh() * self.cap

    def backward(self, gradient: Tensor, result: Tensor) -> Tensor:
        """The gradient before a call, from its result and that result's gradient."""
        gradient = gradient if self.cap is None else gradient * (1 - (result / self.cap).square())
        return gradient if self.factor == 1 else gradient * self.factor


def vocabulary_loss(
    features: Tensor, head: nn.Module, targets: Tensor, scale: LogitScale, stride: int = 1
) -> tuple[Tensor, Tensor]:
    """The cross-entropy of `scale(head(features))`: its sum, which has a gradient, and each token's, which has none.

    With a `stride` above 1 it is an estimate. Of the tokens that are no row's target, one in `stride` stands for the
    others, so the softmax's sum is right on average. A scaled layer is always computed whole.
    """
    weight, bias = weight_and_bias(head)
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    if stride == 1 or scale != LogitScale():
        return _VocabularyLoss.apply(features, weight, bias, targets, scale, torch.is_grad_enabled())
    count = max(len(targets) // _SAMPLED_ROWS, 1) if features.is_cpu else 1
    groups = zip(features.tensor_split(count), targets.tensor_split(count), strict=True)
    totals, losses = zip(*(_sampled_loss(rows, weight, bias, wanted, stride) for rows, wanted in groups), strict=True)
    return torch.stack(totals).sum(), torch.cat(losses)


def _sampled_loss(
    features: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, stride: int
) -> tuple[Tensor, Tensor]:
    present, targets = targets.unique(return_inverse=True)
    absent = torch.ones_like(bias, dtype=torch.bool).index_fill_(0, present, False).nonzero()[:, 0]
    # Ids roughly follow frequency, so evenly spaced ones vary less than a free draw.
    tokens = torch.cat([present, absent[int(torch.randint(stride, ())) :: stride]])
    is_stand_in = torch.arange(len(tokens), device=bias.device) >= len(present)
    weight = weight.index_select(0, tokens)
    bias = bias.index_select(0, tokens) + math.log(stride) * is_stand_in
    return _VocabularyLoss.apply(features, weight, bias, targets, LogitScale(), torch.is_grad_enabled())


class _VocabularyLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, scale: LogitScale, train: bool
    ) -> tuple[Tensor, Tensor]:
        dtype = working_dtype(weight)
        size = (_CPU_CHUNK if features.is_cpu else _DEVICE_CHUNK) >> (len(weight) - 1).bit_length()
        size = max(size, weight.shape[1])  # with fewer rows, adding up the weight's gradient would take the longest
        losses = at_least_float32(features.new_empty(len(features)))
        # The gradients are found here, while each chunk's logits are at hand, and only scaled in `backward`.
        gradients = [torch.zeros_like(part, dtype=losses.dtype) for part in (features, weight, bias) if train]
        weight, bias = weight.to(dtype), bias.to(dtype)
        for start in range(0, len(features), size):
            rows = slice(start, start + size)
            wanted = targets[rows, None]
            chunk = round_rows(features[rows], dtype)
            logits = scale(functional.linear(chunk, weight, bias))
            losses[rows] = -logits[: len(wanted)].log_softmax(1, dtype=losses.dtype).gather(1, wanted)[:, 0]
            if train:
                errors = logits.softmax(1, dtype=dtype)
                errors[len(wanted) :] = 0
                errors.scatter_(1, wanted, torch.expm1(-losses[rows, None]).to(dtype))
                errors = scale.backward(errors, logits)
                gradients[0][rows] = (errors @ weight)[: len(wanted)]
                if ctx.needs_input_grad[1]:
                    gradients[1] += errors.T @ chunk
                gradients[2] += errors.sum(0)
        ctx.save_for_backward(*gradients)
        ctx.mark_non_differentiable(losses)
        return losses.sum(), losses

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * scale for gradient in ctx.saved_tensors), None, None, None
