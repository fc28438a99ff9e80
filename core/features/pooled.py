"""The sp-Cov paper's whole stack of channels on a 4-pixel grid."""

from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ..images import ImageLike, read_rgb
from ..jit import kernel
from ..records import Record, require
from .channels import CHANNELS, MARGIN, basic_channels
from .pooling import CELL, Layout
from .pyramid import Pyramid, render
from .spcov import IMAGE_MAPS, STATISTICS, spcov_channels
from .splbp import PATTERNS, splbp_channels
from .window import Window


class Settings(NamedTuple):
    """`PooledFeatures` as kernels take it."""

    patches: np.ndarray
    statistics: np.ndarray
    stride: int
    margin: int
    pool: int
    average: bool
    lbp: bool


class PooledFeatures(Record):
    """The ten basic channels, 7 pooled maps, 42 statistics a patch size, and 116 of sp-LBP."""

    patches: tuple[Literal[4, 8, 16, 32], ...] = (4, 8, 16)  # none leaves out the maps too
    # Of `STATISTICS`, only these are computed, beside the variances. Default: all.
    correlations: tuple[Annotated[int, Field(ge=IMAGE_MAPS, lt=len(STATISTICS))], ...] | None = None
    patch_stride: Literal[1, 2] = 2
    pooling: Literal["max", "average"] = "max"
    pool_size: Literal[2, 4, 6, 8, 10] = 4
    lbp: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(list(self.patches) == sorted(set(self.patches)), "patch sizes must ascend")
        return self

    @property
    def channels(self) -> int:
        covariances = IMAGE_MAPS + len(self.settings.statistics) * len(self.patches)
        return CHANNELS + covariances * bool(self.patches) + 2 * PATTERNS * self.lbp

    def cells(self, window: Window) -> tuple[int, int, int]:
        """The shape of a window's channels."""
        return self.channels, window.height // CELL, window.width // CELL

    @property
    def margin(self) -> int:
        """Pixels of context that an image needs on each side of its cells."""
        reach = max(self.patches, default=CELL) + self.pool_size - self.patch_stride - CELL
        return max(MARGIN, -(-reach // (2 * CELL)) * CELL)

    @cached_property
    def settings(self) -> Settings:
        average = self.pooling == "average"
        chosen = range(len(STATISTICS)) if self.correlations is None else self.correlations
        return Settings(
            np.array(self.patches, np.int64),
            np.array([STATISTICS[k] for k in sorted({*range(IMAGE_MAPS), *chosen})]),
            self.patch_stride,
            self.margin,
            self.pool_size,
            average,
            self.lbp,
        )


def spcov(
    image: ImageLike, *, patches: tuple[int, ...] = (4, 8, 16), **settings: Any
) -> np.ndarray:
    """Spatially pooled covariances (Paisitkriangkrai, Shen and van den Hengel, 2014).

    Returns bytes of shape (7 + 42 * len(patches), height // 4, width // 4): the pooled maps, then
    the `STATISTICS` of each patch size. `settings` are the other fields of `PooledFeatures`.
    Unlike in the paper, patches start at every second pixel unless `patch_stride` is 1.
    """
    return _of_image(image, PooledFeatures.parse(settings | {"patches": patches, "lbp": False}))


def splbp(image: ImageLike, **settings: Any) -> np.ndarray:
    """Spatially pooled local binary patterns, from the same paper.

    Returns bytes of shape (116, height // 4, width // 4): each cell's histogram of the 58 uniform
    patterns, then the pooled histograms. `settings` are as for `spcov`.
    """
    return _of_image(image, PooledFeatures.parse(settings | {"patches": (), "lbp": True}))


def _of_image(image: ImageLike, features: PooledFeatures) -> np.ndarray:
    rgb = read_rgb(image)
    cells = rgb.shape[1] // CELL, rgb.shape[0] // CELL
    return pooled_region(Pyramid(rgb, 1), features, (0, 0), 1.0, cells)[CHANNELS:]


def pooled_region(
    pyramid: Pyramid,
    features: PooledFeatures,
    first: tuple[int, int],
    zoom: float,
    cells: tuple[int, int],
) -> np.ndarray:
    """The channels of so many `cells` (columns, rows) from the cell `first`, at a zoom."""
    margin, stack = features.margin, np.empty((features.channels, *cells[::-1]), np.uint8)
    corner = (first[0] * CELL - margin) * zoom, (first[1] * CELL - margin) * zoom
    size = cells[0] * CELL + 2 * margin, cells[1] * CELL + 2 * margin
    if stack.size:
        pooled_channels(
            *render(pyramid.levels, corner, (zoom, zoom), size), features.settings, stack
        )
    return stack


@kernel
def pooled_channels(grey: np.ndarray, luv: np.ndarray, how: Settings, stack: np.ndarray) -> None:
    """Fill `stack` (channels, rows, columns) for the cells inside the margin.

    `grey` and `luv` are as for `basic_channels`; `grey`'s sides are multiples of 4.
    """
    narrow, edge = basic_channels(grey, luv), how.margin // CELL
    for channel in range(CHANNELS):
        for y in range(stack.shape[1]):
            pairs, row = narrow[channel, edge + y, 2 * edge :], stack[channel, y]
            for x in range(len(row)):
                row[x] = (pairs[2 * x] >> 1) + (pairs[2 * x + 1] >> 1)
    layout = Layout(how.stride, grey.shape[1] // how.stride, how.margin, how.pool, how.average)
    if len(how.patches):
        spcov_channels(grey, how.patches, how.statistics, layout, stack[CHANNELS:])
    if how.lbp:
        splbp_channels(grey, layout, stack[-2 * PATTERNS :])
