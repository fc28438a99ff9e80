"""Box refinement: how the four outputs of a regressor move a box."""

import numpy as np

from ..jit import kernel

OUTPUTS = 4
_LIMIT = 1.0


def corrections(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Shifts in units of each box's size, and logarithms of the changes in size."""
    shifts = (targets[:, :2] - boxes[:, :2]) / boxes[:, 2:]
    return np.hstack([shifts, np.log(targets[:, 2:] / boxes[:, 2:])])


@kernel
def corrected(boxes: np.ndarray, corrections: np.ndarray) -> np.ndarray:
    """The inverse of `corrections`."""
    moved = np.empty((len(boxes), 4))
    for i in range(len(boxes)):
        for axis in range(2):
            size, shift, growth = boxes[i, 2 + axis], corrections[i, axis], corrections[i, 2 + axis]
            moved[i, axis] = boxes[i, axis] + min(max(shift, -_LIMIT), _LIMIT) * size
            moved[i, 2 + axis] = size * np.exp(min(max(growth, -_LIMIT), _LIMIT))
    return moved
