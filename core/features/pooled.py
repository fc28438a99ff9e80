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


class Settings(NamedTuple):
    """`PooledFeatures` as kernels take it."""

    patches: np.ndarray
    stride: int
    margin: int
    pool: int
    average: bool
    lbp: bool


class PooledFeatures(Record):
    """The ten basic channels, 7 pooled maps, 42 statistics a patch size, and 116 of sp-LBP."""

    patches: Annotated[tuple[Literal[4, 8, 16, 32], ...], Field(min_length=1)] = (4, 8, 16)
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
        return CHANNELS + IMAGE_MAPS + len(STATISTICS) * len(self.patches) + 2 * PATTERNS * self.lbp

    @property
    def margin(self) -> int:
        """Pixels of context that an image needs on each side of its cells."""
        reach = self.patches[-1] + self.pool_size - self.patch_stride - CELL
        return max(MARGIN, -(-reach // (2 * CELL)) * CELL)

    @cached_property
    def settings(self) -> Settings:
        average = self.pooling == "average"
        return Settings(
            np.array(self.patches),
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
    end = CHANNELS + IMAGE_MAPS + len(STATISTICS) * len(how.patches)
    spcov_channels(grey, how.patches, layout, stack[CHANNELS:end])
    if how.lbp:
        splbp_channels(grey, layout, stack[end:])
