"""The feature sets: for each pixel, the d numbers that a tensor summarises.

Every map is scaled so that its useful range is -1 to 1, which EMI's fixed bins divide.
"""

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np

from ..errors import ImageError, OptionError
from . import filters
from .filters import apply_bank

FeatureSet = Literal["doog", "belongie", "gradient", "haar", "rectified", "lab"]
MAP_COUNTS = {"doog": 13, "belongie": 45, "gradient": 6, "haar": 12, "rectified": 31, "lab": 3}

_FILTER_GAIN = np.float32(8)  # on lightness from -1 to 1
_LAB_CENTRE, _LAB_REACH = np.array([(127.5, 128, 128), (127.5, 40, 40)], np.float32)


def feature_maps(
    images: np.ndarray,
    features: FeatureSet = "doog",
    *,
    layout: bool = False,
    appearance: bool = False,
) -> np.ndarray:
    """Maps (n, d, h, w) of byte images (n, h, w, 3) in RGB, or (n, h, w) in grey.

    The priors of the paper's Fig. 2.9(b) add maps: `layout` x and y, `appearance` lightness.
    """
    if features not in MAP_COUNTS:
        raise OptionError(f"features: expected one of {', '.join(MAP_COUNTS)}, not {features!r}")
    lab = _lab(np.asarray(images))
    light = lab[:, 0]
    if features == "lab":
        maps = [lab]
    elif features == "rectified":
        maps = [lab, *_rectified(lab)]
    elif features == "haar":
        maps = haar_maps(light)
    else:
        derivatives = apply_bank(light * _FILTER_GAIN, filters.derivative_bank())
        if features == "gradient":
            maps = [_polar(derivatives), derivatives]
        else:
            bank = filters.doog_bank() if features == "doog" else filters.belongie_bank()
            maps = [apply_bank(light * _FILTER_GAIN, bank), lab, _polar(derivatives)]
    if layout:
        ramps = (np.linspace(-1, 1, side, dtype=np.float32) for side in light.shape[:0:-1])
        maps.append(np.broadcast_to(np.meshgrid(*ramps), (len(lab), 2, *light.shape[1:])))
    if appearance:
        maps.append(lab[:, :1])
    return np.concatenate(maps, axis=1)


def haar_maps(light: np.ndarray, apply: Callable[..., np.ndarray] = apply_bank) -> list[np.ndarray]:
    """Eq. 3.1 for planes (n, h, w) from -1 to 1: ten wavelets, then their gradient."""
    responses = apply(light * _FILTER_GAIN, filters.haar_bank())
    return [responses, _polar(responses)]


def _lab(images: np.ndarray) -> np.ndarray:
    if images.dtype != np.uint8 or images.ndim < 3 or images.shape[3:] not in ((), (3,)):
        raise ImageError(
            f"expected bytes of shape (n, h, w, 3) or (n, h, w), not {images.dtype} {images.shape}"
        )
    rgb = images if images.ndim == 4 else images[..., None].repeat(3, axis=3)
    lab = cv2.cvtColor(rgb.reshape(-1, *rgb.shape[2:]), cv2.COLOR_RGB2Lab).reshape(rgb.shape)
    planes = lab.transpose(0, 3, 1, 2).astype(np.float32, order="C")
    return (planes - _LAB_CENTRE[:, None, None]) / _LAB_REACH[:, None, None]


def _polar(responses: np.ndarray) -> np.ndarray:
    """The magnitude and unsigned orientation of the gradient in the first two responses."""
    dx, dy = responses[:, 0], responses[:, 1]
    angle = np.arctan2(np.abs(dy), np.where(dy < 0, -dx, dx + 0))
    return np.stack([np.sqrt(dx * dx + dy * dy) - 1, angle * np.float32(2 / np.pi) - 1], axis=1)


def _rectified(lab: np.ndarray) -> list[np.ndarray]:
    """Not in the paper: signed responses cancel in a covariance, and their two halves do not."""
    light = lab[:, 0] * _FILTER_GAIN
    fine = apply_bank(light, filters.doog_bank(0.7))
    signed = np.concatenate([fine, apply_bank(light, filters.doog_bank(1.5)[:4])], axis=1)
    colours = lab[:, 1:].reshape(-1, *lab.shape[2:]) * _FILTER_GAIN
    colour_edges = np.abs(apply_bank(colours, filters.derivative_bank()[:2]))
    halves = signed.clip(0), (-signed).clip(0), colour_edges.reshape(len(lab), 4, *lab.shape[2:])
    return [np.sqrt(half) - 1 for half in halves]
