"""Automatic contrast and white balance, so that night, haze and colour casts look more like day."""

import math
from typing import NamedTuple

import numpy as np

from ..jit import kernel

_SAMPLES = 40  # pixels each way that stand for the image
# Between these spreads of grey levels, an image goes from being left alone to being equalised.
AMPLE_SPREAD, POOR_SPREAD = 110, 60
MOST_EQUALISED = 0.7
STEEPEST = 5.0  # of the tone curve, since it amplifies noise too
USUAL_CAST = 0.05  # in the logarithm of a colour's gain; so much is left alone
MOST_CAST = 0.7
DARK = 32  # the median grey level below which colours are mostly noise
OVERWHELMING = 1.8  # the light's colour over the spread of the scene's own


class Exposure(NamedTuple):
    """Look-up tables for an image's bytes."""

    grey: np.ndarray | None  # None where its contrast is ample
    colours: np.ndarray  # (1, 256, 3), in the image's own channel order
    colourless: bool  # in the dark or under strongly coloured light, colours only mislead


def measure_exposure(image: np.ndarray) -> Exposure:
    """Contrast-limited histogram equalisation, and gains by the shades-of-grey rule."""
    down, across = (math.ceil(side / _SAMPLES) for side in image.shape[:2])
    pixels = np.array(image[down // 2 :: down, across // 2 :: across], order="C").reshape(-1, 3)
    strength, grey, colours = _tables(pixels)
    return Exposure(grey if strength else None, colours, _is_colourless(pixels))


@kernel
def _is_colourless(pixels: np.ndarray) -> bool:
    dark, count, sums, squares = 0, 1e-9, np.zeros(2), 0.0
    for i in range(len(pixels)):
        first, green, last = pixels[i, 0] + 8.0, pixels[i, 1] + 8.0, pixels[i, 2] + 8.0
        total = first + green + last
        dark += total < 3 * (DARK + 8)
        if max(first, green, last) < 248:
            chroma = (first - last) / total, (2 * green - first - last) / total / np.sqrt(3)
            sums[0], sums[1], count = sums[0] + chroma[0], sums[1] + chroma[1], count + 1
            squares += chroma[0] ** 2 + chroma[1] ** 2
    cast = (sums[0] ** 2 + sums[1] ** 2) / count**2
    return 2 * dark > len(pixels) or cast > OVERWHELMING**2 * (squares / count - cast) + 1e-3


@kernel
def _tables(pixels: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    shares, powers = np.zeros(256), np.ones(3)
    for i in range(len(pixels)):
        first, green, last = pixels[i, 0], pixels[i, 1], pixels[i, 2]
        shares[(first + 2 * green + last + 2) // 4] += 1 / len(pixels)
        if max(first, green, last) < 240:  # a lamp's clipped pixels are white under any light
            for colour in range(3):
                powers[colour] += float(pixels[i, colour] + 8) ** 3
    strength, curve = _tone_curve(shares)
    grey, colours = np.empty(256, np.uint8), np.empty((1, 256, 3), np.uint8)
    for level in range(256):
        grey[level] = curve[level]
    neutral = np.sqrt(np.sqrt(powers[0] * powers[2]) * powers[1])
    for colour in range(3):
        cast = np.log(powers[colour] / neutral) / 3
        gain = np.exp(-np.sign(cast) * min(max(abs(cast) - USUAL_CAST, 0.0), MOST_CAST))
        for level in range(256):
            colours[0, level, colour] = grey[min(int(gain * level + 0.5), 255)]
    return strength, grey, colours


@kernel
def _tone_curve(shares: np.ndarray) -> tuple[float, np.ndarray]:
    spread, below, rise = 0, 0.0, 0.0
    slopes = np.zeros(256)
    for level in range(256):
        below += shares[level]
        spread += 0.15 < below < 0.85
        for near in range(max(level - 8, 0), min(level + 9, 256)):  # few pixels make a rough count
            slopes[near] += shares[level] * 255 / 17
    for level in range(256):
        slopes[level] = min(slopes[level], STEEPEST)
        rise += slopes[level]
    lack = (AMPLE_SPREAD - spread) / (AMPLE_SPREAD - POOR_SPREAD)
    strength, curve, height = MOST_EQUALISED * min(max(lack, 0.0), 1.0), np.empty(256), 0.0
    for level in range(256):
        curve[level] = min(level + strength * (height - level) + 0.5, 255.0)
        height += slopes[level] + (255 - rise) / 256
    return strength, curve
