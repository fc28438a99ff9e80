"""The sp-Cov paper's whole stack of channels on a 4-pixel grid."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from passerby.features import channels as basic
from passerby.features.pooling import CELL, Layout
from passerby.features.spcov import IMAGE_MAPS, STATISTICS, spcov_channels
from passerby.features.splbp import PATTERNS, splbp_channels
from passerby.parts import Part, require


class PooledFeatures(Part):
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
        return self._covariance_end + 2 * PATTERNS * self.lbp

    @property
    def _covariance_end(self) -> int:
        return basic.CHANNELS + IMAGE_MAPS + len(STATISTICS) * len(self.patches)

    @property
    def margin(self) -> int:
        """Pixels of context that an image needs on each side of its cells."""
        reach = self.patches[-1] + self.pool_size - self.patch_stride - CELL
        return max(basic.MARGIN, -(-reach // (2 * CELL)) * CELL)

    def compute(self, grey: np.ndarray, luv: np.ndarray) -> np.ndarray:
        """Bytes (channels, rows, columns) for the cells inside the margin.

        The arguments are those of `basic_channels`; `grey`'s sides are multiples of 4.
        """
        margin, stride = self.margin, self.patch_stride
        rows, columns = ((side - 2 * margin) // CELL for side in grey.shape)
        stack = np.empty((self.channels, rows, columns), np.uint8)
        edge = margin // CELL
        narrow = basic.basic_channels(grey, luv)[:, edge:-edge, 2 * edge : -2 * edge]
        stack[: basic.CHANNELS] = (narrow[..., ::2] >> 1) + (narrow[..., 1::2] >> 1)
        average = self.pooling == "average"
        layout = Layout(stride, grey.shape[1] // stride, margin, self.pool_size, average)
        end = self._covariance_end
        spcov_channels(grey, np.array(self.patches), layout, stack[basic.CHANNELS : end])
        if self.lbp:
            splbp_channels(grey, layout, stack[end:])
        return stack
