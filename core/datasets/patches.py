"""A folder for each class, as one stack of patches."""

from typing import NamedTuple

import numpy as np

from ..classification.patches import read_patch
from ..errors import DataError, ImageError
from ..progress import Progress, silent
from ..threads import thread_map
from .dataset import PatchSet

_FILES_AT_ONCE = 256


class Patches(NamedTuple):
    pixels: np.ndarray  # (n, height, width, 3)
    classes: np.ndarray

    def take(self, which: np.ndarray) -> Patches:
        return Patches(self.pixels[which], self.classes[which])


def load_patches(data: PatchSet, size: tuple[int, int], progress: Progress = silent) -> Patches:
    """Every readable image. The others are added to `data.skipped`."""
    pixels = np.empty((len(data.paths), size[1], size[0], 3), np.uint8)
    errors: dict[int, str] = {}

    def load(row: int) -> None:
        try:
            pixels[row] = read_patch(data.paths[row], size)
        except ImageError as error:
            errors[row] = f"{data.paths[row]}: {error}"

    for start in range(0, len(pixels), _FILES_AT_ONCE):
        progress("Reading images", start, len(pixels))
        thread_map(load, range(len(pixels))[start : start + _FILES_AT_ONCE])
    progress("Reading images", len(pixels), len(pixels))
    data.skipped.extend(errors[row] for row in sorted(errors))
    if len(errors) == len(pixels):
        raise DataError(f"no image could be read. {errors[0]}")
    return Patches(pixels, data.classes).take(np.delete(np.arange(len(pixels)), list(errors)))
