"""A soft cascade over every window of some grids of byte planes.

A gate of depth-2 trees scores all windows where they lie, with vector instructions. Deeper trees
then add to the scores of a shrinking list of survivors. Early on, windows give way to a better
neighbour, so that an object costs one window's work and not fifty.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ..jit import helper, index, kernel, variable
from ..records import Floats, Record, require
from .lanes import BLOCK, LANES, SLOTS, Places, add_lane_votes, load_lanes, vectors
from .trees import Ensemble, Trees, addressing, pair_value

# The gate's leaves are multiples of 1 / GATE_SCALE that fit a signed byte.
GATE_SCALE = 64
MAX_GATE_TREES = 256  # so that their sum fits 16 bits
TREES_A_TEST = 32  # between rejections; neighbours are compared after the first so many
NO_REJECTION = -1e9
SPARE_BYTES = LANES  # that planes need after their last, since vectors are read whole
_GATE_BLOCK = 2048
_GROWTH = 3  # survivors are packed into full vectors again after so many times the trees


class Cascade(NamedTuple):
    """`SoftCascade` as kernels take it."""

    window: tuple[int, int, int]
    gate: Ensemble
    gate_threshold: float
    gate_lead: float
    trees: Ensemble
    rejection_thresholds: np.ndarray


class Grids(NamedTuple):
    """Rectangles of windows in flat planes, one entry each, in the order of their starts."""

    starts: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    plane_rows: np.ndarray
    plane_columns: np.ndarray


class Survivors(NamedTuple):
    grids: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    scores: np.ndarray
    outputs: np.ndarray  # (survivors, outputs) of the trees that were passed as `extra`


class SoftCascade(Record):
    gate: Trees
    gate_threshold: float  # the least gate score that survives
    gate_lead: float = Field(1.0, ge=0)  # a neighbour that leads by more rejects a window too
    trees: Trees
    rejection_thresholds: Floats  # the least running score that survives each of `trees`

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.gate.leaves.shape[1:] == (4, 1), "the gate's trees must have depth 2")
        require(len(self.gate) <= MAX_GATE_TREES, "the gate has too many trees")
        require(np.abs(self.gate.leaves).max() * GATE_SCALE <= 127, "a gate leaf is too large")
        require(self.gate.window == self.trees.window, "the cascade's windows differ")
        require(self.trees.outputs == 1, "the cascade's trees must have one output")
        shape = self.rejection_thresholds.shape
        require(shape == (len(self.trees),), "each tree needs one rejection threshold")
        return self

    @cached_property
    def arrays(self) -> Cascade:
        gate = self.gate.arrays._replace(leaves=(self.gate.leaves * GATE_SCALE).astype(np.int8))
        return Cascade(
            self.gate.window,
            gate,
            self.gate_threshold,
            self.gate_lead,
            self.trees.arrays,
            self.rejection_thresholds,
        )

    def without_rejection(self) -> Self:
        return self.replace(
            gate_threshold=NO_REJECTION,
            gate_lead=-NO_REJECTION,
            rejection_thresholds=np.full(len(self.trees), NO_REJECTION, np.float32),
        )

    def predict(self, windows: np.ndarray) -> np.ndarray:
        """The full score of a stack of windows, with no rejection."""
        return (self.gate.predict(windows) + self.trees.predict(windows))[:, 0]


@kernel
def scan_grids(planes: np.ndarray, grids: Grids, cascade: Cascade, extra: Ensemble) -> Survivors:
    """The windows that pass the cascade, in the order of their places."""
    owners, starts, scores = _pass_gate(planes, grids, cascade)
    strides, sizes = np.empty(len(starts), np.int64), np.empty(len(starts), np.int64)
    alive = np.empty(len(starts), np.int64)
    for i in range(len(starts)):
        alive[i], strides[i] = i, grids.plane_columns[owners[i]]
        sizes[i] = strides[i] * grids.plane_rows[owners[i]]
    places, window = Places(starts, strides, sizes), cascade.window
    cells = vectors(window[0] * window[1] * window[2] + BLOCK)
    slots, spare = vectors(variable(SLOTS)), np.empty(2 * BLOCK, np.int64)

    first, end, count = variable(0), TREES_A_TEST, len(cascade.rejection_thresholds)
    while first < count:
        kept = 0
        for batch in range(0, len(alive), LANES):
            which = alive[batch : batch + LANES]
            load_lanes(planes, places, which, window, cells, spare)
            passed = _pass_trees(cells, which, scores, cascade, first, min(end, count), slots)
            for lane in range(len(which)):
                alive[kept] = which[lane]
                kept += passed[lane]
        if first == 0:
            kept = _keep_peaks(alive[:kept], places, scores, np.zeros(kept, np.bool_))
        alive, first, end = alive[:kept], end, end * _GROWTH

    count, outputs = len(alive), extra.leaves.shape[2]
    found = Survivors(
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.empty(count),
        np.empty((count, outputs), np.float32),
    )
    for batch in range(0, count, LANES):
        which = alive[batch : batch + LANES]
        sums = np.zeros((outputs, len(which)), np.float32)
        load_lanes(planes, places, which, window, cells, spare)
        add_lane_votes(cells, extra, variable(0), len(extra.leaves), sums, slots)
        for lane in range(len(which)):
            i, w = batch + lane, which[lane]
            found.grids[i], found.scores[i] = owners[w], scores[w]
            found.rows[i], found.columns[i] = divmod(
                starts[w] - grids.starts[owners[w]], strides[w]
            )
            for output in range(outputs):
                found.outputs[i, output] = sums[output, lane]
    return found


@kernel
def _pass_gate(
    planes: np.ndarray, grids: Grids, cascade: Cascade
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The grid, the flat position and the score of each window that passes."""
    most = 1
    for g in range(len(grids.starts)):
        most += grids.rows[g] * grids.columns[g]
    owners, starts = np.empty(most, np.int32), np.empty(most, np.int64)
    scores, votes = np.empty(most, np.float32), np.empty(_GATE_BLOCK, np.int8)
    count = 0
    for g in range(len(grids.starts)):
        rows, columns, stride = grids.rows[g], grids.columns[g], grids.plane_columns[g]
        if rows == 0 or columns == 0:
            continue
        sums = np.zeros(((rows - 1) * stride + columns + LANES - 1) // LANES * LANES, np.int16)
        gate = addressing(cascade.gate, cascade.window, (grids.plane_rows[g], stride))
        for block in range(0, len(sums), _GATE_BLOCK):
            data = planes[grids.starts[g] + block :]
            _add_gate(data, gate, sums[block : block + _GATE_BLOCK], votes)
        passed = _list_passing(sums, rows, columns, stride, cascade, starts[count:])
        for i in range(count, count + passed):
            owners[i], scores[i] = g, sums[starts[i]] / GATE_SCALE
            starts[i] += grids.starts[g]
        count += passed
    return owners[:count], starts[:count], scores[:count]


@helper
def _add_gate(data: np.ndarray, gate: Ensemble, sums: np.ndarray, votes: np.ndarray) -> None:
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
def _list_passing(
    sums: np.ndarray, rows: int, columns: int, stride: int, cascade: Cascade, starts: np.ndarray
) -> int:
    """List the windows that reach the threshold and that no neighbour leads by much."""
    least = np.int32(min(max(np.ceil(cascade.gate_threshold * GATE_SCALE), -40000), 40000))
    lead, kept = min(cascade.gate_lead, 2000) * GATE_SCALE, 0
    for y in range(rows):
        row, count = sums[y * stride :], kept
        for x in range(columns):
            starts[index(count)] = x
            count += row[x] >= least
        above, below = sums[max(y - 1, 0) * stride :], sums[min(y + 1, rows - 1) * stride :]
        for i in range(kept, count):
            x = starts[index(i)]
            best = row[index(x)]
            for near in (index(max(x - 1, 0)), index(x), index(min(x + 1, columns - 1))):
                best = max(best, max(row[near], max(above[near], below[near])))
            starts[index(kept)] = y * stride + x
            kept += best - row[index(x)] <= lead
    return kept


@kernel
def _pass_trees(
    cells: np.ndarray,
    which: np.ndarray,
    scores: np.ndarray,
    cascade: Cascade,
    first: int,
    end: int,
    slots: np.ndarray,
) -> np.ndarray:
    """Add some trees' votes to the scores of the loaded windows. Returns which of them pass."""
    sums, passed = np.empty((1, len(which)), np.float32), np.ones(len(which), np.bool_)
    for lane in range(len(which)):
        sums[0, lane] = scores[which[lane]]
    for tree in range(first, end, TREES_A_TEST):
        tested, left = min(tree + TREES_A_TEST, end), 0
        add_lane_votes(cells, cascade.trees, tree, tested, sums, slots)
        for lane in range(len(which)):
            passed[lane] &= sums[0, lane] >= cascade.rejection_thresholds[tested - 1]
            left += passed[lane]
        if not left:
            break
    for lane in range(len(which)):
        scores[which[lane]] = sums[0, lane]
    return passed


@helper
def _keep_peaks(alive: np.ndarray, places: Places, scores: np.ndarray, beaten: np.ndarray) -> int:
    """Move to the front, and count, the windows that none of their eight neighbours beats.

    Their places ascend. Of equal neighbours the first wins.
    """
    starts, below = places.starts, 0
    for i in range(len(alive)):
        start, score = starts[alive[i]], scores[alive[i]]
        under = start + places.row_strides[alive[i]]
        if i + 1 < len(alive) and starts[alive[i + 1]] == start + 1:
            beaten[i if scores[alive[i + 1]] > score else i + 1] = True
        while below < len(alive) and starts[alive[below]] < under - 1:
            below += 1
        for j in range(below, min(below + 3, len(alive))):
            if starts[alive[j]] <= under + 1:
                beaten[i if scores[alive[j]] > score else j] = True
    count = 0
    for i in range(len(alive)):
        alive[count] = alive[i]
        count += not beaten[i]
    return count
