"""Every setting of a detector's training. A recipe file is this model written as TOML."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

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


class ViewRecipe(Record):
    """Sizes that are left out are chosen from the boxes."""

    part: Part | None = Field(None, description="of a person; by default the boxes as they are")
    min_height: PositiveFloat | None = Field(None, description="searched for by default")
    height_share: PositiveFloat = Field(1.0, description="of its box in the shortest object's")
    box_height: float | None = Field(None, ge=8, le=128, description="of the object in the window")
    aspect: float | None = Field(None, ge=0.05, le=20)
    context: float | None = Field(None, ge=0, le=32, description="window pixels around the box")
    overhang: tuple[Share, Share] = Field((0.25, 0.12), description="past the image's sides, ends")
    calibration_samples: PositiveInt = Field(400, description="of held-back images")
    exhaustive_samples: PositiveInt = Field(4, description="to calibrate the exhaustive search")
    extra_candidates: NonNegativeInt = 16
    likely_score: float = 0.0
    shortlist_overlap: float = Field(1.0, gt=0, le=1)
    cascade_weight: float = Field(0.5, ge=0, description="unless pAUC finds a better one")
    nms_threshold: float | None = Field(None, gt=0, le=1)
    company: Annotated[ContextRescoring | None, SwitchedOff] = Field(
        None, description="for objects that stand on the ground"
    )
    prior: float = Field(0.0, description="log-odds added to an object that this view saw best")
    augmentation: Augmentation = Augmentation()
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
    held_back: float = Field(0.1, gt=0, le=0.5, description="share of the images")
    auto_exposure: bool = Field(False, description="even out dim light and colour casts")
    views: dict[str, dict[str, Any]] = Field({}, description="by default one, named whole")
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
