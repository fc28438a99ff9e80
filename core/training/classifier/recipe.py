"""Every setting of a classifier's training. A recipe file is this model written as TOML."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from ...classification.classifier import Side
from ...features.pooled import PooledFeatures
from ...features.tensors import Tensor
from ...records import Record
from ..augmentation import Augmentation
from ..boosting import Boosting
from ..detector.poses import Part
from ..learners import ForestRecipe

Margin = Annotated[float, Field(ge=1, le=4)]

_RECTIFIED_COV = Tensor(kind="cov", features="rectified", layout=True, levels=(1, 2))
_RECTIFIED_MEANS = Tensor(kind="mean", features="rectified", layout=True, levels=(2, 3))
_SST = Tensor(
    kind="sst",
    features="gradient",
    layout=True,
    appearance=True,
    levels=(2, 3),
    normalise="patch",
    per_map=True,
)
TENSORS = {
    "tensors": (Tensor(kind="emi"), _RECTIFIED_COV, _RECTIFIED_MEANS),
    "emi": (Tensor(kind="emi"),),
    "cov": (Tensor(kind="cov"),),
    "sst": (_SST,),
}


class ClassifierRecipe(Record):
    kind: Literal["classifier"] = "classifier"
    description: str = ""
    seed: NonNegativeInt = 0
    method: Literal["tensors", "emi", "cov", "sst", "sp-cov"] = "tensors"
    size: tuple[Side, Side] | None = Field(None, description="chosen from the images by default")
    held_back: float = Field(0.1, gt=0, le=0.5)
    patches: PositiveInt = Field(100_000, description="at most")
    prior: float = Field(0.0, ge=-20, le=20, description="log-odds added to the last label")
    mirror: bool = Field(False, description="also learn each patch's mirror image")
    tensors: tuple[Tensor, ...] | None = Field(None, description="in place of the method's")
    energy: float | None = Field(None, gt=0, le=1, description="PCA keeps this share")
    learner: Literal["linear", "forest", "boosted"] = "linear"
    forest: ForestRecipe = ForestRecipe()
    features: PooledFeatures = PooledFeatures()
    auto_exposure: bool = Field(False, description="of each patch, for sp-cov")
    trees: PositiveInt = 1000
    boosting: Boosting = Boosting()
    augmentation: Augmentation = Field(Augmentation(), description="of patches cut from scenes")
    showing: Part | None = Field(None, description="learn only the people who show this part")
    margins: tuple[Margin, Margin] = Field(
        (1.9, 1.5), description="the most that a crop exceeds its object by, across and down"
    )
    backgrounds: PositiveInt = Field(8, description="cut from one sample of a scene")
    one_image_in: tuple[PositiveInt, ...] = Field(
        (), description="gives backgrounds, for each data source in turn"
    )
    object_share: float = Field(1 / 3, gt=0, lt=1, description="of patches cut from scenes")
