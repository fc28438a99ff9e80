"""Which box belongs to which track: by place, size and colours."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..boxes import ious
from ..features.channels import CELL_HEIGHT, CELL_WIDTH
from ..features.pyramid import Levels, render
from ..jit import kernel
from .kalman import Box, table
from .track import Track

_BANDS, _ACROSS, _DOWN = 4, 3, 3  # and the samples in each
_CHROMA = 3.0  # counts so much more than lightness, which shade changes
_SIZE_SPREAD = 0.15  # of the logarithm of a height
_COLOUR_SPREAD = 7.0
_MOST_DOUBT = 0.6
_NEAR, _FAST = 0.5, 1.0  # sizes, and sizes a second
_STOP = 2.5  # a sudden stop is as unlikely as an error of so many standard deviations
_LOOSE_IOU = 0.35
_WORTH = 9.0  # a pair that costs more is no pair


def match(
    tracks: Sequence[Track],
    expected: Sequence[Box],
    boxes: np.ndarray,
    colours: np.ndarray,
    loose: bool = False,
) -> list[tuple[int, int]]:
    """The likeliest pairs of a track, whose box is `expected`, and a row of `boxes`.

    If `loose`, boxes that overlap well may pair however unlike they are, as after a change of view.
    """
    if not len(tracks) or not len(boxes):
        return []
    states = [
        (*box, t.moving.size, t.moving.doubt, *t.way_back)
        for t, box in zip(tracks, expected, strict=True)
    ]
    gains = _gains(np.array(states), np.array([t.colours for t in tracks]), boxes, colours)
    if loose:
        shared = ious(table(expected), boxes)
        gains += shared * (shared > _LOOSE_IOU)
    rows, columns = linear_sum_assignment(gains, maximize=True)
    return [(i, j) for i, j in zip(rows.tolist(), columns.tolist(), strict=True) if gains[i, j] > 0]


@kernel
def colours_of(levels: Levels, boxes: np.ndarray) -> np.ndarray:
    """The mean LUV of bands down the middle of each box, shape (n, 12)."""
    colours = np.zeros((len(boxes), 3 * _BANDS))
    size = CELL_WIDTH * _ACROSS, CELL_HEIGHT * _BANDS * _DOWN
    for k in range(len(boxes)):
        x, y, width, height = boxes[k, 0], boxes[k, 1], 0.4 * boxes[k, 2], 0.72 * boxes[k, 3]
        zoom = width / size[0], height / size[1]
        luv = render(levels, (x - width / 2, y - height / 2), zoom, size)[1].reshape(-1)
        for i in range(len(luv)):
            band = i // (_ACROSS * _DOWN)
            colours[k, band] += luv[i] * (1 if band < _BANDS else _CHROMA) / (_ACROSS * _DOWN)
    return colours


def predecessor(new: Track, lost: Sequence[Track], clock: float) -> Track | None:
    """The lost track that `new` most likely continues, if any could have come so far."""

    def unlike(old: Track) -> float:
        return np.abs(old.colours - new.colours).mean() / _COLOUR_SPREAD

    def could(old: Track) -> bool:
        way = math.dist(old.last_box[:2], new.origin[:2]) / max(old.moving.size, new.moving.size)
        near = way < _NEAR and not old.outside
        reach = _NEAR + _FAST * min(clock - old.seen, 2)
        return old.class_id == new.class_id and way < reach and unlike(old) < (4 if near else 2)

    return min(filter(could, lost), key=unlike, default=None)


@kernel
def overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of the smaller box that each pair shares. A tiny one cannot cover a large one."""
    shares = np.zeros((len(boxes), len(others)))
    for i in range(len(boxes)):
        for j in range(len(others)):
            common = 1.0
            for axis in range(2):
                own, other = boxes[i, axis + 2], others[j, axis + 2]
                side = (own + other) / 2 - abs(boxes[i, axis] - others[j, axis])
                common *= min(max(side, 0.0), min(own, other))
            area = boxes[i, 2] * boxes[i, 3]
            shares[i, j] = common / min(area, max(others[j, 2] * others[j, 3], area / 3))
    return shares


@kernel
def _gains(
    states: np.ndarray, usual: np.ndarray, boxes: np.ndarray, colours: np.ndarray
) -> np.ndarray:
    """Log-likelihoods above that of no pair. Heavy tails forgive a turn or a change of light."""
    gains = np.zeros((len(states), len(boxes)))
    for i in range(len(states)):
        doubt = min(states[i, 5], _MOST_DOUBT)
        for j in range(len(boxes)):
            across, down = boxes[j, 0] - states[i, 0], boxes[j, 1] - states[i, 1]
            stopped = np.hypot(across - states[i, 6], 1.3 * (down - states[i, 7])) / states[i, 4]
            off = min(np.hypot(across, 1.3 * down) / states[i, 4] / doubt, stopped / doubt + _STOP)
            growth = np.log(boxes[j, 3] / states[i, 3]) / (_SIZE_SPREAD + doubt / 10)
            unlike = 0.0
            for k in range(colours.shape[1]):
                unlike += abs(colours[j, k] - usual[i, k]) / colours.shape[1] / _COLOUR_SPREAD
            cost = 4 * np.log1p(off**2 / 6) + np.log(doubt / 0.05)
            cost += 3 * np.log1p(growth**2 / 4) + min(unlike**2 / 2, 2.5 * np.log1p(unlike))
            gains[i, j] = max(_WORTH - cost, 0.0)
    return gains
