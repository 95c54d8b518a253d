"""Sequences of different lengths, laid end to end in one flat tensor so that no work goes to padding."""

from functools import cached_property
from typing import NamedTuple, cast

import torch
from torch import Tensor
from torch.nn import functional

_BAG_MAX = 2  # the mode in which `torch.embedding_bag` also returns where each maximum is


class TimeOrder(NamedTuple):
    """Rows ordered by step and then by falling segment length, so that each step of a recurrence is one slice."""

    sizes: list[int]  # how many segments reach each step
    segments: Tensor  # the segments that are not empty, longest first
    rows: Tensor  # the flat row at each slot
    slots: Tensor  # the slot of each flat row


class Segments:
    """Which rows of a flat tensor belong together. A segment may be empty.

    Args:
        owner: The segment of each row, in rising order.
        count: The number of segments.
    """

    def __init__(self, owner: Tensor, count: int) -> None:
        self.owner = owner
        self.count = count
        self.lengths = owner.new_zeros(count).index_add_(0, owner, torch.ones_like(owner))
        self.starts = self.lengths.cumsum(0) - self.lengths

    @classmethod
    def from_starts(cls, is_start: Tensor) -> "Segments":
        """Begin a new segment at each marked row. The first row must be marked."""
        return cls(is_start.cumsum(0) - 1, cast(int, is_start.sum().item()))

    @cached_property
    def position(self) -> Tensor:
        """Each row's place within its segment."""
        return torch.arange(self.owner.shape[0], device=self.owner.device) - self.starts[self.owner]

    @cached_property
    def longest(self) -> int:
        """The length of the longest segment."""
        return cast(int, functional.pad(self.lengths, (0, 1)).max().item())

    @cached_property
    def mirror(self) -> Tensor:
        """For each row, the row as far from its segment's end as it is from the start."""
        return (self.starts + self.lengths - 1)[self.owner] - self.position

    @cached_property
    def by_time(self) -> TimeOrder:
        """The order in which a recurrence visits the rows."""
        sizes = torch.bincount(self.position)
        longest_first = self.lengths.argsort(descending=True, stable=True)
        slots = (sizes.cumsum(0) - sizes)[self.position] + invert(longest_first)[self.owner]
        counts = sizes.tolist()
        return TimeOrder(counts, longest_first[: counts[0] if counts else 0], invert(slots), slots)

    def repeat(self, times: int) -> "Segments":
        """The segments of several copies of the flat tensor, one after another."""
        copies = torch.arange(times, device=self.owner.device)[:, None]
        return Segments((self.owner + copies * self.count).flatten(), times * self.count)

    def sum(self, values: Tensor) -> Tensor:
        """(rows, ...) -> (segments, ...)."""
        return values.new_zeros(self.count, *values.shape[1:]).index_add(0, self.owner, values)

    def mean(self, values: Tensor) -> Tensor:
        """(rows, ...) -> (segments, ...), with zeros for an empty segment."""
        return self.sum(values) / _align(self.lengths.clamp(min=1), values)

    def max(self, values: Tensor) -> Tensor:
        """(rows, ...) -> (segments, ...), with zeros for an empty segment."""
        # The start is -inf, not 0, as autograd would share the gradient of a maximum of 0 with it.
        lowest = values.new_full((self.count, *values.shape[1:]), -torch.inf)
        highest = lowest.scatter_reduce(0, _align(self.owner, values).expand_as(values), values, "amax")
        return highest.masked_fill(_align(self.lengths == 0, values), 0)

    def argmax(self, values: Tensor) -> Tensor:
        """(rows, width) -> (segments, width): the row of each maximum. No segment may be empty."""
        if values.is_cpu:  # padding to the longest segment would multiply the work
            return torch.embedding_bag(values, torch.arange(len(values)), self.starts, mode=_BAG_MAX)[3]
        return self.pad(values, -torch.inf).argmax(1) + self.starts[:, None]

    def log_softmax(self, values: Tensor) -> Tensor:
        """Normalise over the rows of each segment."""
        shifted = values - self.max(values.detach()).index_select(0, self.owner)
        return shifted - self.sum(shifted.exp()).index_select(0, self.owner).log()

    def windows(self, values: Tensor) -> Tensor:
        """(rows, width) -> (rows, 3 * width): each row between its neighbours, with zeros past a segment's ends."""
        is_first = (self.position == 0)[:, None]
        before = values.roll(1, 0).masked_fill(is_first, 0)
        after = values.masked_fill(is_first, 0).roll(-1, 0)
        return torch.cat([before, values, after], dim=1)

    def pad(self, values: Tensor, fill: float) -> Tensor:
        """(rows, ...) -> (segments, longest, ...)."""
        padded = values.new_full((self.count, self.longest, *values.shape[1:]), fill)
        return padded.index_put((self.owner, self.position), values)


def shifted(values: Tensor, step: int, fill: float) -> Tensor:
    """Each row becomes the one `step` after it, with `fill` past the ends."""
    padded = functional.pad(values, (0, 0) * (values.dim() - 1) + (max(-step, 0), max(step, 0)), value=fill)
    return padded.narrow(0, max(step, 0), values.shape[0])


def invert(permutation: Tensor) -> Tensor:
    """The permutation that undoes this one."""
    places = torch.arange(len(permutation), device=permutation.device)
    return torch.empty_like(permutation).scatter_(0, permutation, places)


def _align(vector: Tensor, like: Tensor) -> Tensor:
    return vector.view(vector.shape[0], *[1] * (like.dim() - 1))
