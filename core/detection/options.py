"""The options of a detection, shared by the library, the command line and HTTP."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from ..records import Record, require
from ..roi import Roi

DEFAULT_MIN_CONFIDENCE = 0.3

Pixels = Annotated[float, Field(gt=0, le=1e6)]


def _names(value: Any) -> Any:
    """One text may hold several, as a query string gives them."""
    texts = [value] if isinstance(value, str) else value
    if isinstance(texts, list) and len(texts) == 1 and isinstance(texts[0], str):
        return [name.strip() for name in texts[0].split(",")]
    return texts


Names = Annotated[
    tuple[str, ...],
    Field(min_length=1),
    BeforeValidator(_names),
    WithJsonSchema({"type": "string"}),
]


class DetectOptions(Record):
    min_confidence: float = Field(
        DEFAULT_MIN_CONFIDENCE, ge=0, le=1, description="Leave out less likely detections."
    )
    min_height: Pixels | None = Field(
        None,
        description="The shortest object to look for, in pixels. Larger is quicker. "
        "Default: the model's own (50 for people), as far as the work limit allows.",
    )
    max_height: Pixels | None = Field(None, description="The tallest object to look for.")
    nms_threshold: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Drop a box that shares more than this part of the smaller one with a "
        "better box. Default: the model's own.",
    )
    max_detections: int | None = Field(None, ge=1, description="Keep only this many of the best.")
    roi: Roi | None = Field(None, description="Look only inside left,top,right,bottom, in pixels.")
    labels: Names | None = Field(None, description="Look only for these classes, between commas.")
    views: Names | None = Field(
        None, description="Use only these views, between commas. For walkers alone: whole-body."
    )
    exhaustive: bool = Field(
        False, description="Skip the cascade and score every window: slow, for reference."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_height and self.max_height:
            require(self.min_height <= self.max_height, "min_height is above max_height")
        return self
