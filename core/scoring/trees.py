"""Ensembles of complete binary trees over byte features.

A node compares the mean of two cells, or half their difference, with a threshold. Naming one
cell twice gives the usual single-feature test.
"""

from typing import Self

import numpy as np
from pydantic import model_validator

from passerby.jit import helper, index, inlined, kernel
from passerby.parts import Bytes, Floats, Indices, Part, require

MEAN, DIFFERENCE = 0, 255
MAX_DEPTH = 8
MAX_LEAF = 1e3

# What kernels take: offsets (trees, nodes, 2), flips and thresholds (trees, nodes).
Nodes = tuple[np.ndarray, np.ndarray, np.ndarray]


class Trees(Part):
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

    def nodes(self, shape: tuple[int, ...]) -> Nodes:
        """The nodes, addressing a window that starts at zero in flat planes of `shape`."""
        if shape == self.window:
            return self.cells, self.flips, self.thresholds
        return _offsets(self.cells, self.window, shape), self.flips, self.thresholds

    def predict(self, windows: np.ndarray) -> np.ndarray:
        """The trees' sum for a stack of windows, shape (windows, outputs)."""
        return sum_leaves(*_flat(windows, self.window), self.nodes(self.window), self.leaves)

    def predict_at(self, planes: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The trees' sum for the windows that begin at the flat positions `starts`."""
        return sum_leaves(planes.reshape(-1), starts, self.nodes(planes.shape), self.leaves)

    def votes(self, windows: np.ndarray) -> np.ndarray:
        """Each tree's first output for a stack of windows, shape (windows, trees)."""
        return _votes(*_flat(windows, self.window), self.nodes(self.window), self.leaves)


def _flat(windows: np.ndarray, shape: tuple[int, int, int]) -> tuple[np.ndarray, np.ndarray]:
    require(windows.shape[1:] == shape, f"expected windows of shape {shape}")
    size = shape[0] * shape[1] * shape[2]
    return np.ascontiguousarray(windows).reshape(-1), np.arange(len(windows)) * size


@kernel
def _offsets(cells: np.ndarray, window: tuple[int, ...], shape: tuple[int, ...]) -> np.ndarray:
    table = np.empty(window[0] * window[1] * window[2], np.uint32)
    for channel in range(window[0]):
        for y in range(window[1]):
            row, start = (channel * window[1] + y) * window[2], (channel * shape[1] + y) * shape[2]
            for x in range(window[2]):
                table[index(row + x)] = start + x
    offsets = np.empty(cells.shape, np.uint32)
    flat_cells, flat_offsets = cells.reshape(-1), offsets.reshape(-1)
    for i in range(len(flat_cells)):
        flat_offsets[i] = table[flat_cells[i]]
    return offsets


@inlined
def pair_value(first: np.uint8, second: np.uint8, flip: np.uint8) -> np.uint8:
    """The rounded mean of `first` and either `second` or 255 - `second`: one instruction."""
    return np.uint8(np.uint16(np.uint16(first) + np.uint8(second ^ flip) + np.uint16(1)) >> 1)


@inlined
def leaf_of(data: np.ndarray, start: int, nodes: Nodes, tree: int) -> np.uintp:
    """The leaf that the window at `start` reaches."""
    offsets, flips, thresholds = nodes
    count, node, t = index(flips.shape[1]), index(0), index(tree)
    width = 1
    while width <= flips.shape[1]:  # by depth, not by node, so that the branch is predictable
        first = data[index(start) + offsets[t, node, 0]]
        second = data[index(start) + offsets[t, node, 1]]
        right = pair_value(first, second, flips[t, node]) > thresholds[t, node]
        node = node + node + index(1) + index(right)
        width *= 2
    return node - count


@kernel
def sum_leaves(data: np.ndarray, starts: np.ndarray, nodes: Nodes, leaves: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(starts), leaves.shape[2]), np.float32)
    _add_leaves(data, starts, nodes, leaves, sums)
    return sums


@helper
def _add_leaves(
    data: np.ndarray, starts: np.ndarray, nodes: Nodes, leaves: np.ndarray, sums: np.ndarray
) -> None:
    # A few windows at a time keeps both them and the current tree in the cache.
    for first in range(0, len(starts), 8):
        for tree in range(len(leaves)):
            for w in range(first, min(first + 8, len(starts))):
                leaf = leaf_of(data, starts[index(w)], nodes, tree)
                if leaves.shape[2] == 1:
                    sums[index(w), 0] += leaves[tree, leaf, 0]
                else:
                    for output in range(leaves.shape[2]):
                        sums[index(w), output] += leaves[tree, leaf, output]


@kernel
def _votes(data: np.ndarray, starts: np.ndarray, nodes: Nodes, leaves: np.ndarray) -> np.ndarray:
    votes = np.empty((len(starts), len(leaves)), np.float32)
    for w in range(len(starts)):
        for tree in range(len(leaves)):
            votes[w, tree] = leaves[tree, leaf_of(data, starts[w], nodes, tree), 0]
    return votes
