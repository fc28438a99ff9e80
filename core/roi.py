"""The region of interest, an option of both detection and classification."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, WithJsonSchema

from .errors import OptionError
from .records import require

Corners = tuple[float, float, float, float]


def _four_numbers(value: Any) -> Any:
    if isinstance(value, list) and len(value) == 1:  # as a query string gives it
        value = value[0]
    parts = value.split(",") if isinstance(value, str) else value
    require(hasattr(parts, "__len__") and len(parts) == 4, "expected left,top,right,bottom")
    return tuple(parts)


def _not_empty(roi: Corners) -> Corners:
    require(roi[0] < roi[2] and roi[1] < roi[3], "it is empty: expected left,top,right,bottom")
    return roi


Roi = Annotated[
    Corners,
    BeforeValidator(_four_numbers),
    AfterValidator(_not_empty),
    WithJsonSchema({"type": "string", "examples": ["0,0,320,240"]}),
]


def clipped(roi: Corners | None, size: tuple[int, int]) -> Corners:
    """The part of an image that `roi` names: all of it by default."""
    width, height = size
    if roi is None:
        return 0, 0, width, height
    region = max(roi[0], 0), max(roi[1], 0), min(roi[2], width), min(roi[3], height)
    if region[0] >= region[2] or region[1] >= region[3]:
        raise OptionError(f"roi lies outside the {width}x{height} image")
    return region
