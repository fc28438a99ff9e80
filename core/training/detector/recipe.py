"""Every setting of a detector's training. A recipe file is this model written as TOML."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from ...datasets.dataset import Dataset
from ...detection.context import ContextRescoring
from ...detection.proposals import Share
from ...records import Record, SwitchedOff, merged, require
from ..augmentation import Augmentation
from .box_regression import BoxRecipe
from .cascade import CascadeRecipe
from .hausdorff import HausdorffRecipe
from .poses import Part
from .spcov import SpCovRecipe

# Each has a `zoom`, and an `add_to` that trains it for a view.
ScorerRecipe = Annotated[SpCovRecipe | HausdorffRecipe, Field(discriminator="method")]

# With fewer images of objects none can be spared, and large trees would learn them by heart.
_FEW_IMAGES = 20
_FOR_FEW_IMAGES = {
    "held_back": 0,
    "calibration_samples": 120,
    "extra_candidates": 12,
    "cascade_weight": 0.5,
    "augmentation": {
        "stretch": 0.1,
        "rotation": 8,
        "light": 0.35,
        "tint": 0.06,
        "grey": 0.15,
        "recoloured": 0.15,
        "backlit": 0.2,
        "degraded": 0.3,
        "occluded": 0.15,
    },
    "cascade": {
        "positives": 8000,
        "negatives": 4000,
        "gate_trees": 48,
        "mined_images": 160,
        "rounds": (32, 64),
        "boosting": {"depth": 2, "tests": 256, "smoothing": 1e-3},
        "gate": {"tests": 512, "shrinkage": 0.5},
        "gate_loss": 0.005,
        "rejection_loss": 0.005,
        "refiner_trees": 80,
    },
    "scorer": {
        "zoom": 1.25,
        "features": {"patches": (4, 8), "lbp": False},
        "positives": 8000,
        "negatives": 2500,
        "mined_images": 160,
        "exhaustive_images": 4,
        "rounds": (96, 128, 192),
        "boosting": {"depth": 2, "tests": 128, "revisit": 0, "smoothing": 1e-3},
        "refiner_trees": 80,
    },
}


class ViewRecipe(Record):
    """Sizes that are left out are chosen from the boxes."""

    part: Part | Literal["distinctive"] | None = Field(
        None, description="of a person, or one that is discovered; by default the boxes as they are"
    )
    shapes: tuple[NonNegativeFloat, PositiveFloat] | None = Field(
        None, description="learn only the boxes whose width over height is between these"
    )
    one_image_in: tuple[PositiveInt, ...] = Field(
        (), description="is used, for each data source in turn"
    )
    min_height: PositiveFloat | None = Field(None, description="searched for by default")
    height_share: PositiveFloat = Field(1.0, description="of its box in the shortest object's")
    box_height: float | None = Field(None, ge=8, le=128, description="of the object in the window")
    aspect: float | None = Field(None, ge=0.05, le=20)
    context: float | None = Field(None, ge=0, le=32, description="window pixels around the box")
    overhang: tuple[Share, Share] = Field((0.25, 0.12), description="past the image's sides, ends")
    calibration_samples: PositiveInt = Field(300, description="of held-back images")
    exhaustive_samples: PositiveInt = Field(4, description="to calibrate the exhaustive search")
    extra_candidates: NonNegativeInt = 24
    likely_score: float = 3.0
    shortlist_overlap: float = Field(1.0, gt=0, le=1)
    cascade_weight: float = Field(0.75, ge=0, description="beside the strong method's 1")
    nms_threshold: float | None = Field(None, gt=0, le=1)
    company: Annotated[ContextRescoring | None, SwitchedOff] = Field(
        None, description="for objects that stand on the ground"
    )
    prior: float = Field(0.0, description="log-odds added to an object that this view saw best")
    augmentation: Augmentation = Augmentation(
        stretch=0.1, rotation=5, light=0.25, grey=0.05, cropped=0.15, degraded=0.05
    )
    cascade: CascadeRecipe = CascadeRecipe()
    scorer: ScorerRecipe | None = SpCovRecipe()
    box: BoxRecipe = Field(BoxRecipe(), description="finds the whole object from a part of it")

    @field_validator("scorer", mode="before")
    @classmethod
    def _without_scorer(cls, value: Any) -> Any:
        """TOML has no null, so a recipe for the cascade alone says `method = "cascade"`."""
        return None if isinstance(value, dict) and value.get("method") == "cascade" else value


class DetectorRecipe(ViewRecipe):
    """Its own settings serve every view, unless the view's table in `views` says otherwise."""

    kind: Literal["detector"] = "detector"
    description: str = ""
    seed: NonNegativeInt = 0
    held_back: float = Field(0.1, ge=0, le=0.5, description="share of the images")
    empty_scenes: NonNegativeInt = Field(250, description="those that the data lacks are drawn")
    auto_exposure: bool = Field(False, description="even out dim light and colour casts")
    despeckle: bool | None = Field(None, description="by default if the images are speckled")
    views: dict[str, dict[str, Any]] = Field({}, description="by default chosen from the boxes")
    fusion_samples: PositiveInt = Field(400, description="of held-back images")

    @model_validator(mode="after")
    def _check(self) -> Self:
        scales = {view.cascade.scales_per_octave for view in self.view_recipes().values()}
        require(scales == {self.cascade.scales_per_octave}, "views share their scales_per_octave")
        return self

    def view_recipes(self) -> dict[str, ViewRecipe]:
        shared = self.model_dump(include=set(ViewRecipe.model_fields))
        # Without a strong method in the recipe, no view has one.
        fixed = {} if self.scorer else {"scorer": None}
        return {
            name: ViewRecipe.parse(merged(shared, own) | fixed)
            for name, own in (self.views or {"whole": {}}).items()
        }


def default_settings(dataset: Dataset) -> dict[str, Any]:
    """What a user's settings are laid over."""
    few = sum(not scene.ignored.all() for scene in dataset.scenes) < _FEW_IMAGES
    return merged(DetectorRecipe().model_dump(), _FOR_FEW_IMAGES if few else {})
