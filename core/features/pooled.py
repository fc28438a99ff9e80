"""The sp-Cov paper's whole stack of channels on a 4-pixel grid."""

from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ..jit import kernel
from ..records import Record, require
from .channels import CHANNELS, MARGIN, basic_channels
from .pooling import CELL, Layout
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
