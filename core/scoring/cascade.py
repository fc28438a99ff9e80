"""A soft cascade over every window of a set of byte planes.

A gate of depth-2 trees scores all windows at once with vector instructions. Deeper trees then
add to the scores of a shrinking list of survivors. Early in that list, windows give way to a
better neighbour, so that an object costs one window's work and not fifty.
"""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from ..jit import copy_bytes, helper, index, kernel, variable
from ..records import Floats, Record, require
from .trees import Forest, Trees, addressing, descend, pair_value

# The gate's leaves are multiples of 1 / GATE_SCALE that fit a signed byte.
GATE_SCALE = 64
MAX_GATE_TREES = 256  # so that their sum fits 16 bits
TREES_BEFORE_PEAKS = 32
NO_FLOOR = -1e9
_BLOCK = 2048

# What kernels take: the window's shape, then the fields of `SoftCascade`.
Cascade = tuple[tuple[int, int, int], Forest, float, Forest, np.ndarray]


class SoftCascade(Record):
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

    @cached_property
    def arrays(self) -> Cascade:
        gate = *self.gate.arrays[:3], (self.gate.leaves * GATE_SCALE).astype(np.int8)
        return self.gate.window, gate, self.gate_floor, self.trees.arrays, self.floors

    def without_rejection(self) -> Self:
        return self.replace(
            gate_floor=NO_FLOOR, floors=np.full(len(self.trees), NO_FLOOR, np.float32)
        )

    def predict(self, windows: np.ndarray) -> np.ndarray:
        """The full score of a stack of windows, with no rejection."""
        return (self.gate.predict(windows) + self.trees.predict(windows))[:, 0]


@kernel
def scan_planes(
    planes: np.ndarray, first: int, grid: tuple[int, int], cascade: Cascade
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The survivors among a `grid` of windows from the flat position `first`.

    Returns their flat positions, their scores and their flattened windows.
    """
    window, gate, gate_floor, trees, floors = cascade
    data, stride = planes.reshape(-1), planes.shape[2]
    sums = np.zeros((grid[0] - 1) * stride + grid[1], np.int16)
    moved = addressing(gate, MAX_GATE_TREES, window, planes.shape)
    votes = np.empty(_BLOCK, np.int8)
    for block in range(0, len(sums), _BLOCK):
        _add_gate(data[first + block :], moved, sums[block : block + _BLOCK], votes)
    starts, scores = np.empty(len(sums), np.int64), np.empty(len(sums), np.float32)
    count = _pass_gate(sums, grid[1], stride, first, gate_floor, starts, scores)

    spare = np.empty(32, np.uint32)  # floors apply after 8 trees at first, then after 32
    early = addressing(trees, TREES_BEFORE_PEAKS, window, planes.shape)
    count = _pass_trees(data, starts[:count], scores, early, floors, variable(0), spare[:8])
    count = _keep_peaks(starts[:count], scores, stride, np.zeros(count, np.bool_))

    # Few windows are left, so copying them out is cheaper than re-addressing all the trees.
    windows = np.empty((count + 1, window[0] * window[1] * window[2]), np.uint8)
    here, kept = np.zeros(1, np.int64), 0
    for i in range(count):
        copy_window(planes, starts[i], window, windows[kept])
        if _pass_trees(windows[kept], here, scores[i:], trees, floors, len(early[3]), spare):
            starts[kept], scores[kept] = starts[i], scores[i]
            kept += 1
    return starts[:kept], scores[:kept], windows[:kept]


@helper
def _add_gate(data: np.ndarray, gate: Forest, sums: np.ndarray, votes: np.ndarray) -> None:
    """Evaluate all three nodes of each tree for consecutive windows, and select the leaf."""
    offsets, flips, thresholds, leaves = gate
    for t in range(len(leaves)):
        root_a, root_b = data[offsets[t, 0, 0] :], data[offsets[t, 0, 1] :]
        left_a, left_b = data[offsets[t, 1, 0] :], data[offsets[t, 1, 1] :]
        right_a, right_b = data[offsets[t, 2, 0] :], data[offsets[t, 2, 1] :]
        flip = flips[t, 0], flips[t, 1], flips[t, 2]
        limit = thresholds[t, 0], thresholds[t, 1], thresholds[t, 2]
        leaf = leaves[t, 0, 0], leaves[t, 1, 0], leaves[t, 2, 0], leaves[t, 3, 0]
        for i in range(len(sums)):
            left = leaf[1] if pair_value(left_a[i], left_b[i], flip[1]) > limit[1] else leaf[0]
            right = leaf[3] if pair_value(right_a[i], right_b[i], flip[2]) > limit[2] else leaf[2]
            votes[i] = right if pair_value(root_a[i], root_b[i], flip[0]) > limit[0] else left
        for i in range(len(sums)):  # apart, so that the loop above fills its vectors with bytes
            sums[i] += votes[i]


@helper
def _pass_gate(
    sums: np.ndarray,
    columns: int,
    stride: int,
    first: int,
    floor: float,
    starts: np.ndarray,
    scores: np.ndarray,
) -> int:
    """List the windows whose sum reaches the floor, and count them."""
    count, least = 0, np.int32(min(max(np.ceil(floor * GATE_SCALE), -40000), 40000))
    for left in range(0, len(sums), stride):
        row = sums[left:]
        for x in range(columns):
            starts[index(count)] = left + x
            count += row[x] >= least
    for i in range(count):
        scores[i] = sums[index(starts[i])] / GATE_SCALE
        starts[i] += first
    return count


@helper
def _pass_trees(
    data: np.ndarray,
    starts: np.ndarray,
    scores: np.ndarray,
    trees: Forest,
    floors: np.ndarray,
    first_tree: int,
    spare: np.ndarray,
) -> int:
    """Add the trees' votes. Move to the front, and count, the windows that pass the floors."""
    leaves, kept = trees[3], 0
    for i in range(len(starts)):
        start, score = starts[i], scores[i]
        for first in range(first_tree, len(leaves), len(spare)):
            reached = spare[: len(leaves) - first]
            descend(data, start, trees, first, reached)
            for k in range(len(reached)):
                score += leaves[index(first + k), reached[k], 0]
            if score < floors[index(first + len(reached) - 1)]:
                break
        else:
            starts[kept], scores[kept] = start, score
            kept += 1
    return kept


@helper
def copy_window(planes: np.ndarray, start: int, window: tuple[int, ...], flat: np.ndarray) -> None:
    top, left = divmod(start, planes.shape[2])
    for channel in range(window[0]):
        for y in range(window[1]):
            row = planes[channel, top + y, left : left + window[2]]
            copy_bytes(row, flat[(channel * window[1] + y) * window[2] :])


@helper
def _keep_peaks(starts: np.ndarray, scores: np.ndarray, stride: int, beaten: np.ndarray) -> int:
    """Move to the front, and count, the windows that none of their eight neighbours beats.

    `starts` ascend. Of equal neighbours the first wins.
    """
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
