"""The DOODS protocol, which Home Assistant has built in."""

import base64
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from pydantic import Field, ValidationError

from passerby import Detector, ImageError, OptionError
from passerby.errors import explain
from passerby.records import Record

from .options import DetectQuery, read_options
from .state import Search, service_of

_DEFAULT = "default"

router = APIRouter(include_in_schema=False)

# The least confidence in percent, by label or for "*".
Thresholds = dict[str, Annotated[float, Field(ge=0, le=100)]]


class _Region(Record):
    top: float = 0
    left: float = 0
    bottom: float = 1
    right: float = 1
    covers: bool = False  # whether a box must lie wholly inside, or only touch it
    detect: Thresholds

    def holds(self, left: float, top: float, right: float, bottom: float) -> bool:
        if self.covers:
            left, top, right, bottom = right, bottom, left, top
        return (
            left <= self.right and top <= self.bottom and right >= self.left and bottom >= self.top
        )


class _Message(Record):
    data: str
    id: str | None = None
    detector_name: str | None = None
    detect: Thresholds | None = None
    regions: list[_Region] | None = Field(None, max_length=100)


@router.get("/detectors")
async def detectors(request: Request) -> JSONResponse:
    service = service_of(request)
    service.authorise(request)
    names = {_DEFAULT: service.settings.detector}
    names |= {name: name for name in service.catalog.names(Detector) if name != _DEFAULT}
    any_size = {"type": "passerby", "width": 0, "height": 0, "channels": 3}
    listed = [
        {"name": name, "model": model, "labels": service.catalog.models[model].labels, **any_size}
        for name, model in names.items()
    ]
    return JSONResponse({"detectors": listed})


def is_message(body: bytes) -> bool:
    """DOODS shares `/detect` with images, none of which begins as JSON does."""
    return body[:64].lstrip().startswith(b"{")


async def detect(request: Request, body: bytes, form: dict[str, bytes]) -> JSONResponse:
    service = service_of(request)
    message, image = _read(body)
    if message.detector_name not in (None, "", _DEFAULT):
        form = form | {"model": str(message.detector_name).encode()}
    query = read_options(DetectQuery, request, form, service.settings.detect_defaults)
    regions = [_Region(detect=message.detect or {}), *(message.regions or [])]
    if not any(region.detect for region in regions):
        regions = [_Region(detect={"*": 0})]
    # Home Assistant sends 0 unless told otherwise, and would count every faint candidate.
    least = [
        {label: percent / 100 or query.min_confidence for label, percent in region.detect.items()}
        for region in regions
    ]

    def answer(search: Search) -> JSONResponse:
        found, detections = search.found, []
        shares = (found.xyxy / np.tile(found.image_size, 2)).tolist()
        for class_id, confidence, box in zip(found.class_id, found.confidence, shares, strict=True):
            label = found.labels[class_id]
            if any(
                confidence >= wanted.get(label, wanted.get("*", np.inf)) and region.holds(*box)
                for region, wanted in zip(regions, least, strict=True)
            ):
                sides = dict(zip(("left", "top", "right", "bottom"), box, strict=True))
                detections.append({"label": label, "confidence": 100 * float(confidence), **sides})
        reply: dict[str, Any] = {"id": message.id, "detections": detections}
        return JSONResponse(reply | ({"notice": found.notice} if found.notice else {}))

    lowest = min(confidence for wanted in least for confidence in wanted.values())
    return await service.detect(image, query.replace(min_confidence=lowest), answer, request)


def _read(body: bytes) -> tuple[_Message, bytes]:
    """The message without its data, and the image."""
    try:
        message = _Message.model_validate_json(body)
        return message.replace(data=""), base64.b64decode(message.data)
    except ValidationError as error:
        raise OptionError(f"this JSON is not a DOODS request: {explain(error)}") from None
    except ValueError:
        raise ImageError("data: expected an image in base64") from None
