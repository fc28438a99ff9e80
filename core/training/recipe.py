"""Every setting of a detector's training. A recipe file is this model written as TOML."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from passerby.parts import Part
from passerby.training.augmentation import Augmentation
from passerby.training.cascade import CascadeRecipe
from passerby.training.spcov import SpCovRecipe


class DetectorRecipe(Part):
    """Sizes that are left out are chosen from the boxes."""

    description: str = ""
    seed: NonNegativeInt = 0
    min_height: PositiveFloat | None = Field(None, description="searched for by default")
    box_height: float | None = Field(None, ge=8, le=128, description="of the object in the window")
    aspect: float | None = Field(None, ge=0.05, le=20)
    context: float | None = Field(None, ge=0, le=32, description="window pixels around the box")
    held_back: float = Field(0.1, gt=0, le=0.5, description="share of the images")
    held_back_views: PositiveInt = Field(400, description="for weights and calibration")
    doubtful_candidates: NonNegativeInt = 24
    nms_threshold: float | None = Field(None, gt=0, le=1)
    augmentation: Augmentation = Augmentation()
    cascade: CascadeRecipe = CascadeRecipe()
    scorer: SpCovRecipe | None = SpCovRecipe()
