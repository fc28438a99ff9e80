"""Ensembles of complete binary trees over byte features.

A node compares the mean of two cells, or half their difference, with a threshold. Naming one
cell twice gives the usual single-feature test.
"""

import math
from typing import Self

import numpy as np
from pydantic import model_validator

from ..jit import helper, index, inlined, kernel
from ..records import Bytes, Floats, Indices, Record, require

MEAN, DIFFERENCE = 0, 255
MAX_DEPTH = 8
MAX_LEAF = 1e3
_TREES_AT_ONCE = 64

# What kernels take: the cells, flips, thresholds and leaves of `Trees`.
Forest = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class Trees(Record):
    """Nodes are in breadth-first order; a value above its threshold goes to the right."""

    window: tuple[int, int, int]  # channels, rows, columns
    cells: Indices  # (trees, nodes, 2): flat positions in the window
    flips: Bytes  # (trees, nodes): MEAN or DIFFERENCE
    thresholds: Bytes  # (trees, nodes)
    leaves: Floats  # (trees, nodes + 1, outputs)

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.leaves.ndim == 3 and self.leaves.size, "leaves must fill three dimensions")
        trees, leaves, _ = self.leaves.shape
        require(leaves in [2**d for d in range(1, MAX_DEPTH + 1)], "trees must be complete")
        nodes = (trees, leaves - 1)
        require(self.cells.shape == (*nodes, 2), "cells do not match the leaves")
        require(self.flips.shape == self.thresholds.shape == nodes, "nodes do not match the leaves")
        require(all(0 < side < 1024 for side in self.window), "the window is out of range")
        require(self.cells.max() < np.prod(self.window), "a node reads outside the window")
        require(np.abs(self.leaves).max() <= MAX_LEAF, "a leaf is out of range")
        return self

    def __len__(self) -> int:
        return len(self.leaves)

    @property
    def outputs(self) -> int:
        return self.leaves.shape[2]

    @property
    def arrays(self) -> Forest:
        return self.cells, self.flips, self.thresholds, self.leaves

    def predict(self, windows: np.ndarray) -> np.ndarray:
        """The trees' sum for a stack of windows, shape (windows, outputs)."""
        return sum_leaves(*self._flat(windows), self.arrays)

    def predict_at(self, planes: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The trees' sum for the windows that begin at the flat positions `starts`."""
        moved = addressing(self.arrays, len(self), self.window, planes.shape)
        return sum_leaves(planes.reshape(-1), starts, moved)

    def votes(self, windows: np.ndarray) -> np.ndarray:
        """Each tree's first output for a stack of windows, shape (windows, trees)."""
        return _votes(*self._flat(windows), self.arrays)

    def _flat(self, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        require(windows.shape[1:] == self.window, f"expected windows of shape {self.window}")
        starts = np.arange(len(windows)) * math.prod(self.window)
        return np.ascontiguousarray(windows).reshape(-1), starts


@kernel
def addressing(
    trees: Forest, count: int, window: tuple[int, ...], shape: tuple[int, ...]
) -> Forest:
    """The first `count` trees, reading a window that starts at zero in flat planes of `shape`."""
    table = np.empty(window[0] * window[1] * window[2], np.uint32)
    for channel in range(window[0]):
        for y in range(window[1]):
            row, start = (channel * window[1] + y) * window[2], (channel * shape[1] + y) * shape[2]
            for x in range(window[2]):
                table[index(row + x)] = start + x
    cells, flips, thresholds, leaves = trees
    offsets = np.empty(cells[:count].shape, np.uint32)
    flat_cells, flat_offsets = cells.reshape(-1), offsets.reshape(-1)
    for i in range(len(flat_offsets)):
        flat_offsets[i] = table[flat_cells[i]]
    return offsets, flips[:count], thresholds[:count], leaves[:count]


@inlined
def pair_value(first: np.uint8, second: np.uint8, flip: np.uint8) -> np.uint8:
    """The rounded mean of `first` and either `second` or 255 - `second`: one instruction."""
    return np.uint8(np.uint16(np.uint16(first) + np.uint8(second ^ flip) + np.uint16(1)) >> 1)


@inlined
def child_of(
    data: np.ndarray, start: int, trees: tuple[np.ndarray, ...], tree: int, node: int
) -> np.uintp:
    """The node that the window at `start` goes on to."""
    cells, flips, thresholds, t, n = trees[0], trees[1], trees[2], index(tree), index(node)
    first, second = data[index(start) + cells[t, n, 0]], data[index(start) + cells[t, n, 1]]
    return n + n + index(1) + index(pair_value(first, second, flips[t, n]) > thresholds[t, n])


@inlined
def descend(data: np.ndarray, start: int, trees: Forest, first: int, reached: np.ndarray) -> None:
    """The leaf that one window reaches in each of len(reached) trees, from tree `first` on.

    The trees go down a level together, so that the CPU never waits for one tree's next node.
    """
    nodes, width = trees[1].shape[1], 2
    for k in range(len(reached)):
        reached[k] = child_of(data, start, trees, first + k, 0)
    while width <= nodes:
        for k in range(len(reached)):
            reached[k] = child_of(data, start, trees, first + k, reached[k])
        width *= 2
    for k in range(len(reached)):
        reached[k] -= nodes


@kernel
def sum_leaves(data: np.ndarray, starts: np.ndarray, trees: Forest) -> np.ndarray:
    sums = np.zeros((len(starts), trees[3].shape[2]), np.float32)
    _add_leaves(data, starts, trees, sums, np.empty(_TREES_AT_ONCE, np.uint32))
    return sums


@helper
def _add_leaves(
    data: np.ndarray, starts: np.ndarray, trees: Forest, sums: np.ndarray, spare: np.ndarray
) -> None:
    leaves = trees[3]
    for first in range(0, len(leaves), len(spare)):
        reached = spare[: len(leaves) - first]
        for w in range(len(starts)):
            descend(data, starts[w], trees, first, reached)
            for output in range(leaves.shape[2]):
                total = sums[w, output]
                for k in range(len(reached)):
                    total += leaves[index(first + k), reached[k], output]
                sums[w, output] = total


@kernel
def _votes(data: np.ndarray, starts: np.ndarray, trees: Forest) -> np.ndarray:
    leaves = trees[3]
    votes, reached = (
        np.empty((len(starts), len(leaves)), np.float32),
        np.empty(len(leaves), np.uint32),
    )
    for w in range(len(starts)):
        descend(data, starts[w], trees, 0, reached)
        for tree in range(len(leaves)):
            votes[w, tree] = leaves[tree, reached[tree], 0]
    return votes
