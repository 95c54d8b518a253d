"""Matrix products whose number of rows changes with every batch.

In bf16 on a CPU, oneDNN compiles a kernel for each new shape, which takes about a millisecond and stays in memory.
Rounding the rows up to one of eight sizes in each octave wastes less than that.
"""

import torch
from torch import Tensor
from torch.nn import functional


def working_dtype(weight: Tensor) -> torch.dtype:
    """The dtype in which products with this weight run: autocast's if that is on, or else its own."""
    device = weight.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        return torch.get_autocast_dtype(device)
    return weight.dtype


def recurrent_dtype(gates: Tensor, hidden: int) -> torch.dtype:
    """The dtype for the products inside a recurrence. On a CPU, narrow ones gain less from bf16 than the casts cost."""
    return torch.promote_types(gates.dtype, torch.float32) if gates.is_cpu and hidden < 128 else gates.dtype


def transposed(weight: Tensor, uses: int) -> Tensor:
    """`weight.mT`. In bf16 on a CPU, a copy in that order pays for itself in a few products."""
    return weight.mT.contiguous() if weight.is_cpu and weight.dtype.itemsize == 2 and uses > 4 else weight.mT


def at_least_float32(values: Tensor) -> Tensor:
    """Widen half-precision values, for sums and recurrent states."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def round_rows(values: Tensor, dtype: torch.dtype) -> Tensor:
    """Cast (..., rows, width), and add rows of zeros where that saves compiling a kernel."""
    values = values.to(dtype)
    if dtype.itemsize > 2 or not values.is_cpu:
        return values
    rows = values.shape[-2]
    missing = -rows % max(8, 1 << max(rows.bit_length() - 4, 0))
    return functional.pad(values, (0, 0, 0, missing)) if missing else values


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear` for (rows, width), in the working dtype."""
    outputs = functional.linear(round_rows(inputs, working_dtype(weight)), weight, bias)
    return outputs if outputs.shape[0] == inputs.shape[0] else outputs[: inputs.shape[0]]


def product(inputs: Tensor, weight: Tensor) -> Tensor:
    """`inputs @ weight`, computed in the weight's dtype and returned in the inputs'."""
    if inputs.dtype == weight.dtype:
        return torch.matmul(inputs, weight, out=inputs.new_empty(0))  # autocast leaves a call with `out` alone
    return _matmul(round_rows(inputs, weight.dtype), weight)[..., : inputs.shape[-2], :].to(inputs.dtype)


def weight_gradient(output_gradient: Tensor, inputs: Tensor, dtype: torch.dtype) -> Tensor:
    """The gradient of a linear layer's weight, (..., outputs, inputs), computed in `dtype`."""
    return _matmul(round_rows(output_gradient, dtype).mT, round_rows(inputs, dtype))


def _matmul(left: Tensor, right: Tensor) -> Tensor:
    # In bf16 on a CPU, `bmm` copies a transposed operand, which takes longer than the product. `mm` does not.
    if left.dim() == 2 or not left.is_cpu or left.dtype.itemsize > 2 or left.stride(2) == right.stride(2) == 1:
        return left @ right
    products = [first @ second for first, second in zip(left, right, strict=True)]
    return products[0][None] if len(products) == 1 else torch.stack(products)
