"""Where to run, in which precision, and how to get memory."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .internals import cpu_multiplies_bf16

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # as in malloc.h
# Where glibc's own settings end up in a program that frees large arrays.
_USUAL_MALLOC = {_M_TRIM_THRESHOLD: 2**26, _M_MMAP_THRESHOLD: 2**25, _M_MMAP_MAX: 2**16}


def default_device() -> torch.device:
    """The accelerator if there is one, or else the CPU."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def chosen_device(name: str | torch.device | None) -> torch.device:
    """The device of this name, such as "cpu", "cuda:1" or "mps". Without a name, the default one."""
    if name is None:
        return default_device()
    accelerator = default_device().type
    count = 0 if accelerator == "cpu" else torch.accelerator.device_count()
    present = ", ".join(["cpu", *(f"{accelerator}:{index}" for index in range(count))])
    try:
        device = torch.device(name)
    except RuntimeError:
        raise ValueError(f"{name!r} is not the name of a device. This machine has: {present}.") from None
    if device.type != "cpu" and (device.type != accelerator or (device.index or 0) >= count):
        raise ValueError(f"The device {device} is not available. This machine has: {present}.")
    return device


def has_bf16(device: torch.device) -> bool:
    """Whether the processor itself multiplies in bf16. Emulated, it is slower than float32."""
    if device.type == "cpu":
        return cpu_multiplies_bf16()
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Have glibc keep the memory that a step frees. It would return each large tensor's, and fault it in again."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:
        for setting, value in _USUAL_MALLOC.items():
            libc.mallopt(setting, value)
        libc.malloc_trim(0)
