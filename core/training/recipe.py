"""Every setting of a detector's training. A recipe file is this model written as TOML."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from ..detection.company import Company
from ..records import Record
from .augmentation import Augmentation
from .cascade import CascadeRecipe
from .hausdorff import HausdorffRecipe
from .spcov import SpCovRecipe


class DetectorRecipe(Record):
    """Sizes that are left out are chosen from the boxes."""

    kind: Literal["detector"] = "detector"
    description: str = ""
    seed: NonNegativeInt = 0
    min_height: PositiveFloat | None = Field(None, description="searched for by default")
    box_height: float | None = Field(None, ge=8, le=128, description="of the object in the window")
    aspect: float | None = Field(None, ge=0.05, le=20)
    context: float | None = Field(None, ge=0, le=32, description="window pixels around the box")
    held_back: float = Field(0.1, gt=0, le=0.5, description="share of the images")
    held_back_views: PositiveInt = Field(400, description="for weights and calibration")
    exhaustive_views: PositiveInt = Field(4, description="to calibrate the exhaustive search")
    doubtful_candidates: NonNegativeInt = 16
    likely_score: float = 0.0
    cascade_weight: float = Field(0.5, ge=0, description="unless pAUC finds a better one")
    nms_threshold: float | None = Field(None, gt=0, le=1)
    company: Company | None = Field(None, description="for objects that stand on the ground")
    augmentation: Augmentation = Augmentation()
    cascade: CascadeRecipe = CascadeRecipe()
    scorer: Annotated[SpCovRecipe | HausdorffRecipe, Field(discriminator="method")] | None = (
        SpCovRecipe()
    )

    @field_validator("scorer", mode="before")
    @classmethod
    def _without_scorer(cls, value: Any) -> Any:
        """TOML has no null, so a recipe for the cascade alone says `method = "cascade"`."""
        return None if isinstance(value, dict) and value.get("method") == "cascade" else value
