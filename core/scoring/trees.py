"""Ensembles of complete binary trees over byte features.

A node compares the mean of two cells, or half their difference, with a threshold. Naming one
cell twice gives the usual single-feature test.
"""

import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import model_validator

from ..jit import helper, index, inlined, kernel
from ..records import Bytes, Floats, Indices, Record, require

MEAN, DIFFERENCE = 0, 255
MAX_DEPTH = 8
MAX_LEAF = 1e3
_TREES_AT_ONCE = 64
_NEVER = np.empty(0, np.float32)


class Ensemble(NamedTuple):
    """`Trees` as kernels take them."""

    cells: np.ndarray
    flips: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray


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

    @cached_property
    def arrays(self) -> Ensemble:
        return Ensemble(self.cells, self.flips, self.thresholds, self.leaves)

    def predict(
        self, windows: np.ndarray, rejection_thresholds: np.ndarray | None = None
    ) -> np.ndarray:
        """The trees' sum for a stack of windows, shape (windows, outputs).

        A window whose first output falls below a tree's rejection threshold exits early. It ends
        as far below the last threshold.
        """
        least = _NEVER if rejection_thresholds is None else rejection_thresholds
        return _sum_leaves(*self._flat(windows), self.arrays, least)

    def predict_at(self, planes: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The trees' sum for the windows that begin at the flat positions `starts`."""
        moved = addressing(self.arrays, self.window, planes.shape[1:])
        return _sum_leaves(planes.reshape(-1), starts, moved, _NEVER)

    def votes(self, windows: np.ndarray) -> np.ndarray:
        """Each tree's first output for a stack of windows, shape (windows, trees)."""
        return _votes(*self._flat(windows), self.arrays)

    def _flat(self, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        require(windows.shape[1:] == self.window, f"expected windows of shape {self.window}")
        starts = np.arange(len(windows)) * math.prod(self.window)
        return np.ascontiguousarray(windows).reshape(-1), starts


@kernel
def addressing(trees: Ensemble, window: tuple[int, ...], plane: tuple[int, ...]) -> Ensemble:
    """The trees, reading a window that starts at zero in flat planes of (rows, columns)."""
    table = np.empty(window[0] * window[1] * window[2], np.uint32)
    for channel in range(window[0]):
        for y in range(window[1]):
            row, start = (channel * window[1] + y) * window[2], (channel * plane[0] + y) * plane[1]
            for x in range(window[2]):
                table[index(row + x)] = start + x
    offsets = np.empty(trees.cells.shape, np.uint32)
    flat_cells, flat_offsets = trees.cells.reshape(-1), offsets.reshape(-1)
    for i in range(len(flat_offsets)):
        flat_offsets[i] = table[flat_cells[i]]
    return Ensemble(offsets, trees.flips, trees.thresholds, trees.leaves)


@inlined
def pair_value(first: np.uint8, second: np.uint8, flip: np.uint8) -> np.uint8:
    """The rounded mean of `first` and either `second` or 255 - `second`: one instruction."""
    return np.uint8(np.uint16(np.uint16(first) + np.uint8(second ^ flip) + np.uint16(1)) >> 1)


@inlined
def child_of(data: np.ndarray, start: int, trees: Ensemble, tree: int, node: int) -> np.uintp:
    """The node that the window at `start` goes on to."""
    cells, flips, thresholds, t, n = (
        trees.cells,
        trees.flips,
        trees.thresholds,
        index(tree),
        index(node),
    )
    first, second = data[index(start) + cells[t, n, 0]], data[index(start) + cells[t, n, 1]]
    return n + n + index(1) + index(pair_value(first, second, flips[t, n]) > thresholds[t, n])


@inlined
def descend(data: np.ndarray, start: int, trees: Ensemble, first: int, reached: np.ndarray) -> None:
    """The leaf that one window reaches in each of len(reached) trees, from tree `first` on.

    The trees go down a level together, so that the CPU never waits for one tree's next node.
    """
    nodes, width = trees.flips.shape[1], 2
    for k in range(len(reached)):
        reached[k] = child_of(data, start, trees, first + k, 0)
    while width <= nodes:
        for k in range(len(reached)):
            reached[k] = child_of(data, start, trees, first + k, reached[k])
        width *= 2
    for k in range(len(reached)):
        reached[k] -= nodes


@kernel
def _sum_leaves(
    data: np.ndarray, starts: np.ndarray, trees: Ensemble, least: np.ndarray
) -> np.ndarray:
    leaves = trees.leaves
    sums = np.zeros((len(starts), leaves.shape[2]), np.float32)
    spare, exited = np.empty(_TREES_AT_ONCE, np.uint32), np.zeros(len(starts), np.bool_)
    for first in range(0, len(leaves), len(spare)):
        reached = spare[: len(leaves) - first]
        last = first + len(reached) - 1
        for w in range(len(starts)):
            if not exited[w]:
                _add_leaves(data, starts[w], trees, first, reached, sums[w])
                if len(least) and sums[w, 0] < least[last]:
                    exited[w] = True
                    sums[w, 0] += least[-1] - least[last]
    return sums


@helper
def _add_leaves(
    data: np.ndarray, start: int, trees: Ensemble, first: int, reached: np.ndarray, sums: np.ndarray
) -> None:
    descend(data, start, trees, first, reached)
    for output in range(len(sums)):
        total = sums[output]
        for k in range(len(reached)):
            total += trees.leaves[index(first + k), reached[k], output]
        sums[output] = total


@kernel
def _votes(data: np.ndarray, starts: np.ndarray, trees: Ensemble) -> np.ndarray:
    leaves = trees.leaves
    votes, reached = (
        np.empty((len(starts), len(leaves)), np.float32),
        np.empty(len(leaves), np.uint32),
    )
    for w in range(len(starts)):
        descend(data, starts[w], trees, 0, reached)
        for tree in range(len(leaves)):
            votes[w, tree] = leaves[tree, reached[tree], 0]
    return votes
