"""A whole classifier: from a patch to its `Classification`."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..images import ChannelOrder, ImageLike
from ..model import Model
from ..records import Record, require
from ..roi import Roi
from ..threads import serial_blas
from .methods import SpCovMethod, TensorMethod
from .patches import read_patch

Side = Annotated[int, Field(ge=8, le=256)]


class ClassifyOptions(Record):
    roi: Roi | None = Field(None, description="Classify only left,top,right,bottom, in pixels.")


@dataclass(frozen=True)
class Classification:
    classes: dict[str, float]  # every label's calibrated probability, likeliest first

    @property
    def label(self) -> str:
        return next(iter(self.classes))

    @property
    def confidence(self) -> float:
        return self.classes[self.label]


class Classifier(Model):
    kind: Literal["classifier"] = "classifier"
    labels: tuple[str, ...] = Field(min_length=2)
    size: tuple[Side, Side]  # width and height that patches are stretched to
    method: Annotated[TensorMethod | SpCovMethod, Field(discriminator="kind")]
    sharpness: float = Field(1.0, gt=0, le=1e6)  # calibrates the scores
    prior: float = Field(0.0, ge=-20, le=20)  # log-odds added to the last label

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(set(self.labels)) == len(self.labels), "two classes have the same label")
        require(self.method.fits(self.size, len(self.labels)), "the method does not fit the model")
        return self

    def classify(
        self, image: ImageLike, *, channel_order: ChannelOrder = "rgb", **options: Any
    ) -> Classification:
        """Name what a patch of any size shows. `roi` cuts it from a larger image."""
        patch = read_patch(image, self.size, ClassifyOptions.parse(options).roi, channel_order)
        (chances,) = self.probabilities(patch[None])
        order = np.argsort(-chances, kind="stable")
        return Classification({self.labels[k]: float(chances[k]) for k in order})

    def probabilities(self, patches: np.ndarray) -> np.ndarray:
        """Shape (n, labels), for RGB bytes (n, height, width, 3) of the model's own size."""
        require(patches.shape[1:] == (*self.size[::-1], 3), f"expected patches of size {self.size}")
        with serial_blas:
            scores = self.sharpness * self.method.scores(patches).astype(float)
        scores[:, -1] += self.prior
        return softmax(scores)

    def warm_up(self) -> None:
        """Compile or load every kernel that `classify` uses."""
        self.classify(np.zeros((8, 8, 3), np.uint8))


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
