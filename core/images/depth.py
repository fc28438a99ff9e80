"""Which values of a 16-bit, integer or float image are black and white."""

import math

import numpy as np

from ..errors import ImageError

Levels = tuple[float, float]

_SAMPLES = 2**16
_OVERSHOOT = 0.05  # of full scale, as resampling and sharpening leave it


def sampling_step(size: tuple[int, int]) -> int:
    """Every so many rows and columns tell an image's levels."""
    return math.isqrt(size[0] * size[1] // _SAMPLES) + 1


def levels_of(sample: np.ndarray) -> Levels:
    """Zero and full scale if the picture fills that range, or else its own darkest and lightest."""
    low, high = _range_without_outliers(sample)
    white = full_scale(high, sample.dtype)
    holds_bytes = sample.dtype.kind != "f" and white == 256
    fills_it = low <= white / 3 and high - low >= white / 3
    if low == high or (low >= -_OVERSHOOT * white and (holds_bytes or fills_it)):
        return 0, white
    return low, high


def full_scale(high: float, dtype: np.dtype) -> float:
    """1, or a power of two. Cameras often fill only 10 or 12 of 16 bits, so the values decide."""
    high /= 1 + _OVERSHOOT
    if dtype.kind == "f" and high <= 1:
        return 1
    return 2.0 ** int(np.clip(math.ceil(math.log2(max(high, 1))), 8, 1023))


def to_bytes(array: np.ndarray, levels: Levels) -> np.ndarray:
    """Values beyond the levels are clipped, and NaN is black."""
    black, white = levels
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = array.astype(np.result_type(array, np.float32))
        scaled -= black
        scaled *= 256 / (white - black)
    return np.fmin(np.fmax(scaled, 0, out=scaled), 255, out=scaled).astype(np.uint8)


def _range_without_outliers(sample: np.ndarray) -> Levels:
    values = sample[np.isfinite(sample)].astype(float)
    if not values.size:
        raise ImageError("the image has no pixel values: all are NaN or infinite")
    # Stuck pixels, borders and marks for missing data lie at the very ends, however many they are.
    inner = values[(values > values.min()) & (values < values.max())]
    low, high = np.quantile(inner, (0.01, 0.99), method="nearest") if inner.size else (0, 0)
    if low < high:
        values = values[(values >= low - (high - low)) & (values <= high + (high - low))]
    return float(values.min()), float(values.max())
