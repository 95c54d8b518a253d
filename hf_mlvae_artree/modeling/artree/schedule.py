"""The order in which a batch of trees is composed: one depth at a time, from the deepest.

The children of one depth are exactly the next depth. Within a depth the nodes are ordered as left leaves, left inner
nodes, right inner nodes, right leaves. Then the left children, the right children and the inner nodes are each one
slice, and no product is computed for a child that is missing.
"""

from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from ..ops.segments import invert
from .cartesian import Trees


class Level(NamedTuple):
    """The slices that compose one depth."""

    inner: slice  # its inner nodes, among all nodes
    cells: slice  # the same, among the inner nodes
    sides: tuple[slice, slice]  # their left and right children, among all nodes


class Schedule(NamedTuple):
    """Except in `nodes`, nodes are numbered in the schedule's order."""

    nodes: Tensor  # the flat node at each place
    inner: Tensor  # the nodes that have a child
    children: Tensor  # (inner, 2): left and right. A missing child is one past the last node.
    parent_cell: Tensor  # each node's parent, among the inner nodes
    roots: int  # how many there are. They come first.
    levels: list[Level]  # from the roots down


def schedule(trees: Trees) -> Schedule:
    """Plan the composition. Reading the levels' sizes is the one time that the host waits for the device."""
    count = len(trees.parent)
    index = torch.arange(count, device=trees.parent.device)
    is_right, is_inner = (trees.parent >= 0) & (trees.parent < index), trees.stop - trees.start > 1
    keys = 4 * trees.depth() + 2 * is_right + (is_inner ^ is_right)
    sizes = torch.bincount(keys).tolist()
    sizes += [0] * (-len(sizes) % 4 if sizes else 4)
    edges = [0, *accumulate(sizes)]

    levels, cells = [], 0
    for at in range(0, len(sizes) - 4, 4):
        inner = slice(edges[at + 1], edges[at + 3])
        sides = (slice(edges[at + 4], edges[at + 6]), slice(edges[at + 6], edges[at + 8]))
        levels.append(Level(inner, slice(cells, cells := cells + inner.stop - inner.start), sides))

    nodes, roots = keys.argsort(stable=True), edges[4]
    is_inner = is_inner[nodes]
    parent_cell = (is_inner.cumsum(0) - 1)[invert(nodes)[trees.parent[nodes]]]
    children = index.new_full((cells, 2), count)
    children[parent_cell[roots:], is_right[nodes[roots:]].long()] = index[roots:]
    return Schedule(nodes, is_inner.nonzero()[:, 0], children, parent_cell, roots, levels)
