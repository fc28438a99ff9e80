"""Trees over many windows at once, each window in one lane of the CPU's vectors.

Testing every node of a tree for 64 windows is quicker than following one path for each. Numba
cannot vectorise loops this short, so two steps are stated as LLVM's portable vector operations.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..jit import helper, index, kernel
from .trees import MAX_DEPTH, Ensemble

LANES = 64
BLOCK = 16  # cells of a row are read this many at a time, so planes need as many spare bytes
SLOTS = 2 ** (MAX_DEPTH + 1)

_BYTE, _SHORT, _INDEX = ir.IntType(8), ir.IntType(16), ir.IntType(32)


class Places(NamedTuple):
    """Where windows lie in some flat planes."""

    starts: np.ndarray
    row_strides: np.ndarray
    plane_strides: np.ndarray


@kernel
def vectors(count: int) -> np.ndarray:
    """Bytes for so many vectors, each within one cache line, which is a third quicker."""
    data = np.zeros((count + 1) * LANES, np.uint8)
    return data[LANES - np.int64(data.ctypes.data) % LANES :]


@helper
def load_lanes(
    planes: np.ndarray,
    places: Places,
    which: np.ndarray,
    window: tuple[int, int, int],
    cells: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Copy the windows `which` into `cells`, as (cell, lane). `rows` is 2 BLOCK integers."""
    for first in range(0, len(which), BLOCK):
        for channel in range(window[0]):
            for lane in range(BLOCK):
                w = index(which[index(min(first + lane, len(which) - 1))])
                rows[lane] = places.starts[w] + channel * places.plane_strides[w]
                rows[BLOCK + lane] = places.row_strides[w]
            for y in range(window[1]):
                for x in range(0, window[2], BLOCK):
                    cell = (channel * window[1] + y) * window[2] + x
                    _transpose(planes, rows, x, cells, cell * LANES + first)
                for lane in range(BLOCK):
                    rows[lane] += rows[BLOCK + lane]


@helper
def add_lane_votes(
    cells: np.ndarray, trees: Ensemble, first: int, end: int, sums: np.ndarray, slots: np.ndarray
) -> None:
    """Add trees `first` to `end` to `sums` (outputs, used lanes). `slots` is SLOTS vectors."""
    nodes = trees.flips.shape[1]
    for leaf in range(nodes + 1):
        for lane in range(LANES):
            slots[index((nodes + leaf) * LANES + lane)] = leaf
    for tree in range(first, end):
        t = index(tree)
        for node in range(nodes - 1, -1, -1):
            n = index(node)
            a, b = trees.cells[t, n, 0], trees.cells[t, n, 1]
            _choose(cells, a, b, trees.flips[t, n], trees.thresholds[t, n], slots, node)
        for output in range(len(sums)):
            for lane in range(sums.shape[1]):
                sums[output, lane] += trees.leaves[t, slots[lane], output]


def _vector_at(context: Any, builder: Any, kind: Any, array: Any, start: Any, width: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), ir.VectorType(_BYTE, width).as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(order))(order))


@intrinsic
def _choose(
    _: Any, cells: Any, a: Any, b: Any, flip: Any, threshold: Any, slots: Any, node: Any
) -> Any:
    """In every lane, a node's slot takes the leaf in the slot of the child that its test picks."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cells, a, b, flip, threshold, slots, node = arguments
        kind, whole = signature.args[0], node.type
        narrow, wide = ir.VectorType(_BYTE, LANES), ir.VectorType(_SHORT, LANES)

        def row(array: Any, number: Any) -> Any:
            return _vector_at(
                context, builder, kind, array, builder.mul(number, whole(LANES)), LANES
            )

        def repeated(byte: Any) -> Any:
            one = builder.insert_element(narrow(ir.Undefined), byte, _INDEX(0))
            return _shuffle(builder, one, one, [0] * LANES)

        first = builder.load(row(cells, a), align=1)
        second = builder.xor(builder.load(row(cells, b), align=1), repeated(flip))
        total = builder.add(builder.zext(first, wide), builder.zext(second, wide))
        ones = wide([1] * LANES)
        mean = builder.trunc(builder.lshr(builder.add(total, ones), ones), narrow)
        left, right = (
            builder.load(row(slots, builder.add(builder.add(node, node), whole(k))), align=1)
            for k in (1, 2)
        )
        above = builder.icmp_unsigned(">", mean, repeated(threshold))
        builder.store(builder.select(above, right, left), row(slots, node), align=1)

    number, byte = types.intp, types.uint8
    return types.void(cells, number, number, byte, byte, slots, number), emit


@intrinsic
def _transpose(_: Any, planes: Any, rows: Any, x: Any, cells: Any, start: Any) -> Any:
    """BLOCK bytes from `x` on in each of BLOCK `rows` become as many lanes of as many cells."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        planes, rows, x, cells, start = arguments
        kinds, whole, half = signature.args, x.type, BLOCK // 2
        starts = context.make_array(kinds[1])(context, builder, rows).data
        offsets = (
            builder.add(builder.load(builder.gep(starts, [whole(k)])), x) for k in range(BLOCK)
        )
        vectors = [
            builder.load(_vector_at(context, builder, kinds[0], planes, offset, BLOCK), align=1)
            for offset in offsets
        ]
        low = [k // 2 + BLOCK * (k % 2) for k in range(BLOCK)]
        for _ in range(BLOCK.bit_length() - 1):  # each riffle moves one bit from row to column
            vectors = [
                _shuffle(builder, vectors[k], vectors[k + half], [i + shift for i in low])
                for k in range(half)
                for shift in (0, half)
            ]
        for k, vector in enumerate(vectors):
            at = builder.add(start, whole(k * LANES))
            builder.store(vector, _vector_at(context, builder, kinds[3], cells, at, BLOCK), align=1)

    return types.void(planes, rows, types.intp, cells, types.intp), emit
