"""A soft cascade over every window of a set of byte planes.

A gate of depth-2 trees scores all windows at once with vector instructions. Deeper trees then
add to the scores of a shrinking list of survivors. Early in that list, windows give way to a
better neighbour, so that an object costs one window's work and not fifty.
"""

from typing import Self

import numpy as np
from pydantic import model_validator

from passerby.jit import helper, index, kernel
from passerby.parts import Floats, Part, require
from passerby.scoring.trees import Nodes, Trees, leaf_of, pair_value

# The gate's leaves are multiples of 1 / GATE_SCALE that fit a signed byte.
GATE_SCALE = 64
MAX_GATE_TREES = 256  # so that their sum fits 16 bits
TREES_BEFORE_PEAKS = 32
NO_FLOOR = -1e9
_BLOCK = 2048


class SoftCascade(Part):
    gate: Trees
    gate_floor: float  # the least gate score that survives
    trees: Trees
    floors: Floats  # the least running score that survives each of `trees`

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.gate.leaves.shape[1:] == (4, 1), "the gate's trees must have depth 2")
        require(len(self.gate) <= MAX_GATE_TREES, "the gate has too many trees")
        require(np.abs(self.gate.leaves).max() * GATE_SCALE <= 127, "a gate leaf is too large")
        require(self.gate.window == self.trees.window, "the cascade's windows differ")
        require(self.trees.outputs == 1, "the cascade's trees must have one output")
        require(self.floors.shape == (len(self.trees),), "each tree needs one floor")
        return self

    def scan(self, planes: np.ndarray, first: int, grid: tuple[int, int]) -> tuple[np.ndarray, ...]:
        """Flat positions and scores of the survivors among a `grid` of windows from `first`."""
        data, stride = planes.reshape(-1), planes.shape[2]
        gate = self.gate.nodes(planes.shape)
        starts, scores = _gate(data, first, grid, stride, gate, self.gate.leaves, self.gate_floor)
        if not len(starts):
            return starts, scores
        nodes = self.trees.nodes(planes.shape)
        return _survivors(data, starts, scores, stride, nodes, self.trees.leaves, self.floors)

    def without_rejection(self) -> Self:
        return self.but(gate_floor=NO_FLOOR, floors=np.full(len(self.trees), NO_FLOOR, np.float32))

    def predict(self, windows: np.ndarray) -> np.ndarray:
        """The full score of a stack of windows, with no rejection."""
        return (self.gate.predict(windows) + self.trees.predict(windows))[:, 0]


@kernel
def _gate(
    data: np.ndarray,
    first: int,
    grid: tuple[int, int],
    stride: int,
    nodes: Nodes,
    leaves: np.ndarray,
    floor: float,
) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = grid
    sums = np.zeros((rows - 1) * stride + columns, np.int16)
    for block in range(0, len(sums), _BLOCK):
        _add_gate(data[first + block :], nodes, leaves, sums[block : block + _BLOCK])
    starts, scores = np.empty(rows * columns, np.int64), np.empty(rows * columns, np.float32)
    count, least = 0, np.int32(min(max(np.ceil(floor * GATE_SCALE), -40000), 40000))
    for y in range(rows):
        row = sums[y * stride :]
        for x in range(columns):
            starts[index(count)] = y * stride + x
            count += row[x] >= least
    for i in range(count):
        scores[i] = sums[index(starts[i])] / GATE_SCALE
        starts[i] += first
    return starts[:count], scores[:count]


@helper
def _add_gate(data: np.ndarray, nodes: Nodes, leaves: np.ndarray, sums: np.ndarray) -> None:
    """Evaluate all three nodes of each tree for consecutive windows, and select the leaf."""
    offsets, flips, thresholds = nodes
    for t in range(len(leaves)):
        root_a, root_b = data[offsets[t, 0, 0] :], data[offsets[t, 0, 1] :]
        left_a, left_b = data[offsets[t, 1, 0] :], data[offsets[t, 1, 1] :]
        right_a, right_b = data[offsets[t, 2, 0] :], data[offsets[t, 2, 1] :]
        flip = flips[t, 0], flips[t, 1], flips[t, 2]
        limit = thresholds[t, 0], thresholds[t, 1], thresholds[t, 2]
        leaf = (
            np.int8(leaves[t, 0, 0] * GATE_SCALE),
            np.int8(leaves[t, 1, 0] * GATE_SCALE),
            np.int8(leaves[t, 2, 0] * GATE_SCALE),
            np.int8(leaves[t, 3, 0] * GATE_SCALE),
        )
        for i in range(len(sums)):
            left = leaf[1] if pair_value(left_a[i], left_b[i], flip[1]) > limit[1] else leaf[0]
            right = leaf[3] if pair_value(right_a[i], right_b[i], flip[2]) > limit[2] else leaf[2]
            sums[i] += right if pair_value(root_a[i], root_b[i], flip[0]) > limit[0] else left


@kernel
def _survivors(
    data: np.ndarray,
    starts: np.ndarray,
    scores: np.ndarray,
    stride: int,
    nodes: Nodes,
    leaves: np.ndarray,
    floors: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    count = len(starts)
    for tree in range(len(leaves)):
        kept, floor = index(0), floors[tree]
        for i in range(count):
            start = starts[i]
            score = scores[i] + leaves[tree, leaf_of(data, start, nodes, tree), 0]
            starts[kept], scores[kept] = start, score
            kept += index(score >= floor)
        count = np.int64(kept)
        if tree + 1 == min(TREES_BEFORE_PEAKS, len(leaves)):
            count = keep_peaks(starts[:count], scores[:count], stride)
        if count == 0:
            break
    return starts[:count].copy(), scores[:count].copy()


@kernel
def keep_peaks(starts: np.ndarray, scores: np.ndarray, stride: int) -> int:
    """Move to the front, and count, the windows that none of their eight neighbours beats.

    `starts` ascend. Of equal neighbours the first wins.
    """
    beaten = np.zeros(len(starts), np.bool_)
    below = 0
    for i in range(len(starts)):
        if i + 1 < len(starts) and starts[i + 1] == starts[i] + 1:
            beaten[i if scores[i + 1] > scores[i] else i + 1] = True
        while below < len(starts) and starts[below] < starts[i] + stride - 1:
            below += 1
        for j in range(below, min(below + 3, len(starts))):
            if starts[j] <= starts[i] + stride + 1:
                beaten[i if scores[j] > scores[i] else j] = True
    count = 0
    for i in range(len(starts)):
        starts[count], scores[count] = starts[i], scores[i]
        count += not beaten[i]
    return count
