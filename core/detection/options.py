"""The options of a detection, shared by the library, the command line and HTTP."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from passerby.errors import OptionError, explain
from passerby.parts import Part, require

DEFAULT_MIN_CONFIDENCE = 0.3


def _four_numbers(value: Any) -> Any:
    parts = value.split(",") if isinstance(value, str) else value
    require(hasattr(parts, "__len__") and len(parts) == 4, "expected left,top,right,bottom")
    return tuple(parts)


Pixels = Annotated[float, Field(gt=0, le=1e6)]
Region = Annotated[tuple[float, float, float, float], BeforeValidator(_four_numbers)]


class DetectOptions(Part):
    min_confidence: float = Field(
        DEFAULT_MIN_CONFIDENCE, ge=0, le=1, description="Leave out less likely detections."
    )
    min_height: Pixels | None = Field(
        None,
        description="The shortest object to look for, in pixels. Larger is quicker. "
        "Default: the model's own (50 for people), growing for images beyond 1080p.",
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
    roi: Region | None = Field(
        None, description="Look only inside left,top,right,bottom, in pixels."
    )
    exhaustive: bool = Field(
        False, description="Skip the cascade and score every window: slow, for reference."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_height and self.max_height:
            require(self.min_height <= self.max_height, "min_height is above max_height")
        if self.roi:
            left, top, right, bottom = self.roi
            require(left < right and top < bottom, "roi is empty: expected left,top,right,bottom")
        return self

    @classmethod
    def parse(cls, options: dict[str, Any]) -> Self:
        try:
            return cls(**options)
        except ValidationError as error:
            raise OptionError(explain(error)) from None
