"""Scenes made from tight crops, which offer neither context nor near misses of their own."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..images import open_image

_CANVAS = 3  # crops a side
_PADDING = (0.05, 0.35)  # of the crop, on each side


def collage(
    crop: np.ndarray, backgrounds: Sequence[Path], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The crop on a patchwork of backgrounds, and where its top left corner went.

    Its mirrored edges run on for a random distance, so that no seam marks the object's outline.
    """
    size = np.array(crop.shape[1::-1])
    canvas = _patchwork(_CANVAS * size, backgrounds, rng)
    before, after = (rng.uniform(*_PADDING, (2, 2)) * size).astype(int)
    padded = cv2.copyMakeBorder(crop, before[1], after[1], before[0], after[0], cv2.BORDER_REFLECT)
    left, top = rng.integers(0, _CANVAS * size - padded.shape[1::-1] + 1)
    canvas[top : top + padded.shape[0], left : left + padded.shape[1]] = padded
    return canvas, before + (left, top)  # noqa: RUF005 (an array)


def _patchwork(size: np.ndarray, paths: Sequence[Path], rng: np.random.Generator) -> np.ndarray:
    count, rows = int(rng.integers(2, _CANVAS + 1)), []
    tile = (-(-size // count)).tolist()
    for picks in rng.integers(len(paths), size=(count, count)):
        row = []
        for pick in picks:
            with open_image(paths[pick]) as picture:
                rgb, _ = picture.pixels(picture.size[1] / tile[1] / 2)
            row.append(cv2.resize(rgb, tile)[:, :: rng.choice([-1, 1])])
        rows.append(np.hstack(row))
    return np.ascontiguousarray(np.vstack(rows)[: size[1], : size[0]])
