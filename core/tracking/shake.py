"""How the camera itself moved between two small pictures."""

import cv2
import numpy as np

from ..roi import Corners

_CORNERS, _FEWEST = 48, 8
_LEAST_SHIFT = 0.15  # cells
_TOLERANCE = 0.6


def camera_motion(
    before: np.ndarray, after: np.ndarray, ignored: tuple[slice, slice] | None = None
) -> np.ndarray | None:
    """The shift, turn and zoom that most of the picture shares, if any, as a 2x3 matrix."""
    old, new = _levelled(before), _levelled(after)
    points = _textured_points(old, ignored)
    if len(points) < _FEWEST:
        return None
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        old, new, points, points.copy(), winSize=(9, 9), maxLevel=3, criteria=(3, 8, 0.03)
    )
    found = status.ravel() > 0
    if found.sum() < _FEWEST:
        return None
    motion, agreeing = cv2.estimateAffinePartial2D(
        points[found], moved[found], ransacReprojThreshold=_TOLERANCE, maxIters=50
    )
    if motion is None or 2 * agreeing.sum() < len(points):
        return None
    shifts = points @ motion[:, :2].T + motion[:, 2] - points
    return motion if np.abs(shifts).max() > _LEAST_SHIFT else None


def carried(box: Corners, motion: np.ndarray) -> Corners:
    """Where a box (centre x, centre y, width, height) lies after a motion."""
    (a, b, across), (c, d, down) = motion.tolist()
    x, y, width, height = box
    return a * x + b * y + across, c * x + d * y + down, width * abs(a), height * abs(d)


def _levelled(picture: np.ndarray) -> np.ndarray:
    """Bytes of a standard brightness and contrast, since optical flow assumes steady light."""
    smooth = cv2.blur(picture, (3, 3))
    mean, spread = (each.item() for each in cv2.meanStdDev(smooth))
    gain = 45 / max(spread, 5)
    return cv2.addWeighted(smooth, gain, smooth, 0, 128 - gain * mean, dtype=cv2.CV_8U)


def _textured_points(picture: np.ndarray, ignored: tuple[slice, slice] | None) -> np.ndarray:
    """Corners spread over the picture, so that no one object outvotes the rest."""
    mask = np.ones_like(picture)
    if ignored:
        mask[ignored] = 0
    apart = (picture.size / _CORNERS) ** 0.5 * 0.7
    points = cv2.goodFeaturesToTrack(picture, _CORNERS, 0.01, apart, mask=mask)
    return np.empty((0, 2), np.float32) if points is None else points.reshape(-1, 2)
