"""Seeded changes to a training image that a real camera could have made."""

from functools import cache

import cv2
import numpy as np
from pydantic import Field

from ..boxes import to_xyxy
from ..records import Record
from .occlusion import Occluders

_NOISE_SIDE = 512
_CAST = 0.25
_LUMA = np.array([0.3, 0.59, 0.11])


class Augmentation(Record):
    """Sizes are standard deviations; the others are shares of the images."""

    mirror: bool = True
    stretch: float = Field(0.05, ge=0, le=0.5, description="of the logarithm of the width")
    rotation: float = Field(2.0, ge=0, le=30, description="in degrees")
    light: float = Field(0.2, ge=0, le=1, description="of the logarithms of gain and gamma")
    tint: float = Field(0.02, ge=0, le=1, description="of the logarithm of each colour's gain")
    grey: float = Field(0.0, ge=0, le=1, description="half of them mixed as infrared shows colours")
    recoloured: float = Field(0.0, ge=0, le=1, description="with any hue, and less saturated")
    cast: float = Field(0.0, ge=0, le=1, description="strongly coloured light")
    dim: float = Field(0.0, ge=0, le=1, description="dark and noisy")
    backlit: float = Field(0.0, ge=0, le=1, description="harsh and uneven light")
    from_above: float = Field(0.0, ge=0, le=1, description="in a high camera's perspective")
    cropped: float = Field(0.0, ge=0, le=1, description="cut at the foot and the sides")
    degraded: float = Field(0.2, ge=0, le=1, description="for each of blur, noise and JPEG")
    occluded: float = Field(0.0, ge=0, le=1, description="a share of the objects")
    occluders: Occluders | None = Field(None, description="larger and more varied than by default")

    def mirror_alone(self) -> Augmentation:
        return Augmentation(mirror=self.mirror, stretch=0, rotation=0, light=0, tint=0, degraded=0)

    def harsher(self) -> Augmentation:
        """Makes objects that were learnt about as strange as new ones are."""
        return self.replace(
            stretch=min(1.5 * self.stretch, 0.5),
            rotation=min(2 * self.rotation, 30),
            light=min(1.5 * self.light, 1),
            backlit=max(self.backlit, 0.4),
            occluded=max(self.occluded, 0.6),
        )


def warp(
    rgb: np.ndarray, boxes: np.ndarray, scale: float, how: Augmentation, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Resize, stretch, mirror and turn an image and its boxes."""
    wanted = np.array(rgb.shape[1::-1]) * (scale * np.exp(rng.normal(0, how.stretch)), scale)
    size = np.maximum(np.rint(wanted).astype(int), 1)
    boxes = boxes * np.tile(size / rgb.shape[1::-1], 2)
    while scale < 0.5 and min(rgb.shape[:2]) > 1:  # area halving is quick, and stops aliasing
        rgb = cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        scale *= 2
    rgb = cv2.resize(rgb, size.tolist(), interpolation=cv2.INTER_LINEAR)
    if how.mirror and rng.random() < 0.5:
        rgb = cv2.flip(rgb, 1)
        boxes[:, 0] = size[0] - boxes[:, 0]
    homography = np.eye(3)
    if how.rotation and rng.random() < 0.5:
        homography[:2] = cv2.getRotationMatrix2D(
            (size / 2).tolist(), rng.normal(0, how.rotation), 1
        )
    if rng.random() < how.from_above:
        homography = _tilt(size, rng) @ homography
    if (homography == np.eye(3)).all():
        return rgb, boxes
    rgb = cv2.warpPerspective(rgb, homography, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
    return rgb, _mapped(boxes, homography)


def crop(
    rgb: np.ndarray, boxes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cut off some of the foot and the sides, as the frame of a near camera does."""
    height, width = rgb.shape[:2]
    left, right = (width * rng.uniform(-0.2, 0.3, 2).clip(0)).astype(int)
    rgb = rgb[: height - int(height * rng.uniform(0, 0.45)), left : width - right]
    return rgb, boxes - (left, 0, 0, 0)


def _tilt(size: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What stands upright is foreshortened, and narrows towards its feet."""
    corners = to_xyxy(np.r_[size / 2, size][None])[0, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    wider = rng.uniform(0.05, 0.2) * size[0] * np.array([(-1, 0), (1, 0), (0, 0), (0, 0)])
    return cv2.getPerspectiveTransform(corners.astype("f"), (corners + wider).astype("f"))


def _mapped(boxes: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """By the middles of their sides, since an object does not fill its box's corners."""
    middles = boxes[:, None, :2] + boxes[:, None, 2:] * [(-0.5, 0), (0, -0.5), (0.5, 0), (0, 0.5)]
    moved = middles @ homography[:, :2].T + homography[:, 2]
    middles = moved[..., :2] / moved[..., 2:]
    return np.hstack(
        [middles.mean(axis=1), np.linalg.norm(middles[:, 2:] - middles[:, :2], axis=2)]
    )


def occlude(rgb: np.ndarray, box: np.ndarray, rng: np.random.Generator) -> tuple[slice, slice]:
    """Hide a box's foot or one side, in place, behind another part of the image. Returns where."""
    x, y, width, height = box
    share = rng.uniform(0.15, 0.45)
    if rng.random() < 0.6:
        corners = x - width, y + height * (0.5 - share), x + width, y + height * 0.7
    else:
        near, far = rng.choice([-1, 1]) * width * np.array([0.5 - share, 1.2])
        top = y - height * rng.uniform(0.1, 0.6)
        corners = x + min(near, far), top, x + max(near, far), y + height * 0.7
    left, top, right, bottom = np.clip(corners, 0, rgb.shape[1::-1] * 2).astype(int)
    hidden = rgb[top:bottom, left:right]
    row, column = rng.integers(0, np.subtract(rgb.shape[:2], hidden.shape[:2]) + 1)
    hidden[:] = rgb[row : row + hidden.shape[0], column : column + hidden.shape[1]].copy()
    return slice(top, bottom), slice(left, right)


def photograph(rgb: np.ndarray, how: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """Change the light and colour, then blur, add noise and compress."""
    gamma, gain = np.exp(rng.normal(0, how.light, 2))
    gain, haze = min(gain, gain**0.3), abs(rng.normal(0, how.light / 4))
    if dim := rng.random() < how.dim:
        gamma, gain = rng.uniform(0.9, 1.4), rng.uniform(0.22, 0.6)
    elif rng.random() < how.backlit:
        rgb = _lit_unevenly(rgb, rng)
        gamma, gain = rng.uniform(1.3, 2.2), rng.uniform(1, 1.8)
    if rng.random() < how.grey:
        weights = rng.dirichlet((1, 1, 1)) if rng.random() < 0.5 else _LUMA
        rgb = cv2.transform(rgb, np.tile(weights, (3, 1)))
        tint = np.ones(3)
    else:
        if rng.random() < how.recoloured:
            rgb = cv2.transform(rgb, recolouring(rng))
        tint = np.exp(rng.normal(0, _CAST if rng.random() < how.cast else how.tint, 3))
    levels = (haze + (1 - haze) * np.linspace(0, 1, 256)[:, None] ** gamma) * gain * tint
    rgb = cv2.LUT(rgb, np.rint(255 * levels.clip(0, 1)).astype(np.uint8)[None])
    if rng.random() < how.degraded:
        rgb = cv2.GaussianBlur(rgb, (5, 5), rng.uniform(0.4, 1.1))
    if rng.random() < (0.6 if dim else how.degraded):
        rows, columns = (
            (np.arange(side) + rng.integers(_NOISE_SIDE)) % _NOISE_SIDE for side in rgb.shape[:2]
        )
        noise, strength = (
            _noise().take(rows, 0).take(columns, 1),
            rng.uniform(1, 3 if dim else 5) / 32,
        )
        rgb = cv2.addWeighted(rgb, 1, noise, strength, -128 * strength)
    if rng.random() < how.degraded:
        quality = cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 90))
        _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), quality)
        rgb = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))
    return rgb


def recolouring(rng: np.random.Generator) -> np.ndarray:
    """Turns the colours about the grey axis. Infrared leaks and odd lamps can make skin blue."""
    angle, saturation = rng.uniform(-np.pi, np.pi) * rng.random() ** 0.5, rng.uniform(0.1, 1.1)
    grey = np.tile(_LUMA, (3, 1))
    return grey + saturation * (np.eye(3) - grey) @ cv2.Rodrigues(np.full(3, angle / 3**0.5))[0]


def _lit_unevenly(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gains = (128 * np.exp(rng.normal(0, 0.3, (4, 5, 1)))).clip(max=255).astype(np.uint8)
    return cv2.multiply(rgb, cv2.resize(gains.repeat(3, axis=2), rgb.shape[1::-1]), scale=1 / 128)


@cache
def _noise() -> np.ndarray:
    """Mean 128 and deviation 32. Drawing fresh noise would cost more than the scan."""
    noise = np.random.default_rng(0).normal(128, 32, (_NOISE_SIDE, _NOISE_SIDE, 3))
    return noise.clip(0, 255).astype(np.uint8)
