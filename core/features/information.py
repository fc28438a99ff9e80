"""The kernel of the EMI tensor: joint histograms, counted 64 pixels at a time.

Each bin of each map is a bit mask over the pixels. A joint count is the number of bits that two
masks share.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..jit import helper, index, kernel

WORD = 64  # pixels
_NO_BIN = 255


@kernel
def emi_tensors(
    maps: np.ndarray,
    bins: int,
    cells: np.ndarray,
    first_words: np.ndarray,
    members: np.ndarray,
    areas: np.ndarray,
    n_log_n: np.ndarray,
) -> np.ndarray:
    """I(a, b) = H(a) + H(b) - H(a, b), where H(a) = H(a, a) = (N log N - sum n log n) / N.

    `cells` are boxes that do not overlap, and `first_words` says where each one's masks start.
    `members` says whether a cell (row) lies in a region (column).
    """
    count, depth = maps.shape[:2]
    tensors = np.empty((count, len(areas), depth, depth), np.float32)
    codes = np.full(first_words[-1] * WORD, _NO_BIN, np.uint8)
    masks = np.empty((first_words[-1], depth * bins), np.uint64)
    counts = np.zeros((len(areas) + 1, depth * bins), np.uint32)
    sums = np.zeros((len(areas), depth * bins))
    for n in range(count):
        for a in range(depth):
            _quantise(maps[n, a], bins, cells, first_words, codes)
            for word in range(len(masks)):
                for k in range(bins):
                    masks[word, a * bins + k] = _mask_of(codes, word * WORD, k)
            for row in range(a * bins, (a + 1) * bins):
                _count_jointly(masks, row, (a + 1) * bins, first_words, members, counts)
                _move_to_sums(counts, row, (a + 1) * bins, n_log_n, sums)
            for r in range(len(areas)):
                _fill_row(tensors[n, r], a, bins, sums[r], areas[r], n_log_n[areas[r]])
    return tensors


@helper
def _quantise(
    plane: np.ndarray, bins: int, cells: np.ndarray, first_words: np.ndarray, codes: np.ndarray
) -> None:
    """Each pixel's bin, cell by cell. NaN goes to the first."""
    zero, one, half, last = np.float32(0), np.float32(1), np.float32(bins / 2), np.float32(bins - 1)
    for cell in range(len(cells)):
        left, top, width = cells[cell, 0], cells[cell, 1], cells[cell, 2] - cells[cell, 0]
        for y in range(top, cells[cell, 3]):
            start = first_words[cell] * WORD + (y - top) * width
            for x in range(width):
                scaled = (plane[index(y), index(left + x)] + one) * half
                scaled = scaled if scaled > zero else zero
                codes[index(start + x)] = np.int32(scaled if scaled < last else last)


@helper
def _count_jointly(
    masks: np.ndarray,
    row: int,
    width: int,
    first_words: np.ndarray,
    members: np.ndarray,
    counts: np.ndarray,
) -> None:
    """For each region, the pixels that bin `row` shares with each of the first `width` bins."""
    of_cell = counts[-1]  # a spare row
    for cell in range(len(members)):
        for word in range(first_words[cell], first_words[cell + 1]):
            own = masks[index(word), index(row)]
            if own:
                for k in range(width):
                    of_cell[k] += _bit_count(own & masks[index(word), k])
        if of_cell[index(row)]:
            for r in range(members.shape[1]):
                if members[cell, r]:
                    for k in range(width):
                        counts[r, k] += of_cell[k]
            for k in range(width):
                of_cell[k] = 0


@helper
def _move_to_sums(
    counts: np.ndarray, row: int, width: int, n_log_n: np.ndarray, sums: np.ndarray
) -> None:
    for r in range(len(sums)):
        if counts[r, index(row)]:
            for k in range(width):
                sums[r, k] += n_log_n[counts[r, k]]
            for k in range(width):
                counts[r, k] = 0


@helper
def _fill_row(
    tensor: np.ndarray, a: int, bins: int, sums: np.ndarray, area: int, whole: float
) -> None:
    """Row and column `a`, up to the diagonal. Clears `sums`."""
    for b in range(a, -1, -1):
        rest = whole
        for k in range(b * bins, (b + 1) * bins):
            rest -= sums[index(k)]
            sums[index(k)] = 0
        joint = np.float32(rest / area)
        tensor[a, b] = tensor[b, a] = joint if a == b else tensor[a, a] + tensor[b, b] - joint


@intrinsic
def _bit_count(_: Any, word: Any) -> Any:
    return types.uint64(types.uint64), lambda _, builder, __, values: builder.ctpop(values[0])


@intrinsic
def _mask_of(_: Any, codes: Any, start: Any, code: Any) -> Any:
    """A bit for each of the WORD bytes from `start`: whether it equals `code`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        vector = ir.VectorType(ir.IntType(8), WORD)
        found = builder.load(
            builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer()), align=1
        )
        first = builder.insert_element(vector(None), values[2], ir.IntType(32)(0))
        wanted = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WORD)(None))
        return builder.bitcast(builder.icmp_unsigned("==", found, wanted), ir.IntType(WORD))

    return types.uint64(codes, types.intp, types.uint8), build
