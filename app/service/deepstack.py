"""The DeepStack protocol, which Frigate, Blue Iris and Agent DVR speak."""

import math
import time
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

from passerby import Detector, OptionError
from passerby.images import open_image

from .state import service_of
from .uploads import image_of

PREFIX = "/v1/vision"
DEFAULT_MIN_CONFIDENCE = 0.4

# Its own documentation describes it, so it stays out of ours.
router = APIRouter(prefix=PREFIX, include_in_schema=False)


@router.post("/detection")
async def detection(request: Request) -> JSONResponse:
    return await _detect(request, service_of(request).settings.detector)


@router.post("/custom/list")
async def list_models(request: Request) -> JSONResponse:
    service = service_of(request)
    async with service.uploads.fields(request) as fields:
        service.authorise(request, fields.get("api_key", b""))
    return JSONResponse({"success": True, "models": service.catalog.names(Detector)})


@router.post("/custom/{model}")
async def custom(request: Request, model: str) -> JSONResponse:
    return await _detect(request, model)


async def _detect(request: Request, name: str) -> JSONResponse:
    service = service_of(request)
    settings = service.settings

    def work(image: bytes, least: float, threads: int) -> JSONResponse:
        detector, start = service.catalog.get(name, Detector), time.perf_counter()
        with open_image(image, max_megapixels=settings.max_megapixels) as picture:
            found = detector.detect(
                picture,
                min_confidence=least,
                threads=threads,
                max_scanned_megapixels=settings.max_scanned_megapixels,
            )
        predictions = [
            _prediction(found.labels[class_id], confidence, corners)
            for class_id, confidence, corners in zip(
                found.class_id, found.confidence.tolist(), found.xyxy.tolist(), strict=True
            )
        ]
        duration = round(1000 * (time.perf_counter() - start))
        return JSONResponse({"success": True, "duration": duration, "predictions": predictions})

    service.workers.check_room()
    async with service.uploads.fields(request) as fields:
        service.authorise(request, fields.get("api_key", b""))
        service.catalog.check(name, Detector)
        image, least = image_of(fields), _min_confidence(fields.get("min_confidence", b""))
        return await service.workers.run(request, lambda threads: work(image, least, threads))


def _min_confidence(field: bytes) -> float:
    try:
        # Windows clients write numbers in their own locale.
        return float(field.replace(b",", b".").strip() or DEFAULT_MIN_CONFIDENCE)
    except ValueError:
        raise OptionError("min_confidence: expected a number from 0 to 1") from None


def _prediction(label: str, confidence: float, corners: list[float]) -> dict[str, Any]:
    left, top, right, bottom = corners
    return {
        "label": label,
        "confidence": round(confidence, 6),
        "x_min": math.floor(left),
        "y_min": math.floor(top),
        "x_max": math.ceil(right),
        "y_max": math.ceil(bottom),
    }
