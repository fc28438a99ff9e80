"""Box refinement: how the four outputs of a regressor move a box."""

import numpy as np

OUTPUTS = 4
_LIMIT = 1.0


def corrections(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Shifts in units of each box's size, and logarithms of the changes in size."""
    shifts = (targets[:, :2] - boxes[:, :2]) / boxes[:, 2:]
    return np.hstack([shifts, np.log(targets[:, 2:] / boxes[:, 2:])])


def corrected(boxes: np.ndarray, corrections: np.ndarray) -> np.ndarray:
    """The inverse of `corrections`."""
    corrections = corrections.clip(-_LIMIT, _LIMIT)
    centres = boxes[:, :2] + corrections[:, :2] * boxes[:, 2:]
    return np.hstack([centres, boxes[:, 2:] * np.exp(corrections[:, 2:])])
