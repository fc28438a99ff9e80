"""The DeepStack protocol, with what Blue Iris and Agent DVR expect of CodeProject.AI."""

import math
import re
import time
from datetime import UTC, datetime
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

from passerby import Detector, OptionError

from .options import DetectQuery, DrawQuery, read_options
from .state import Search, service_of
from .uploads import take_image

PREFIX = "/v1"
DEFAULT_MIN_CONFIDENCE = 0.4
_FRIGATE_ROWS = 20
_MODULE = {"moduleId": "Passerby", "moduleName": "Passerby", "inferenceDevice": "CPU"}

# Its own documentation describes it, so it stays out of ours.
router = APIRouter(prefix=PREFIX, include_in_schema=False)


@router.post("/vision/detection")
async def detection(request: Request) -> JSONResponse:
    return await _detect(request, None)


@router.post("/vision/custom/list")
async def list_models(request: Request) -> JSONResponse:
    service = service_of(request)
    async with service.uploads.fields(request) as fields:
        service.authorise(request, fields.get("api_key", b""))
    return _success(
        command="list",
        models=service.catalog.names(Detector),
        processedBy="Passerby",
        analysisRoundTripMs=0,
        timestampUTC=datetime.now(UTC).isoformat(),
        **_MODULE,
    )


@router.post("/vision/custom/{model}")
async def custom(request: Request, model: str) -> JSONResponse:
    return await _detect(request, model)


@router.get("/status/updateavailable")
async def update_available(request: Request) -> JSONResponse:
    """Always no: the service asks nobody about releases."""
    numbers = map(int, re.findall(r"\d+", request.app.version))
    version: dict[str, Any] = dict(zip(("major", "minor", "patch"), numbers, strict=False))
    version |= {"preRelease": None, "securityUpdate": False, "build": 0}
    version |= {"file": "", "releaseNotes": ""}
    return _success(
        message="", version=None, current=version, latest=version, updateAvailable=False
    )


async def _detect(request: Request, model: str | None) -> JSONResponse:
    service = service_of(request)

    def answer(search: Search) -> JSONResponse:
        found, (width, height) = search.found, search.picture.size
        # Frigate sends square crops with a key, be it empty, and nothing else. More rows break it.
        from_frigate = width == height and list(fields) == ["api_key"]
        if from_frigate and "max_detections" not in request.query_params:
            found = found[:_FRIGATE_ROWS]
        predictions = [
            _prediction(found.labels[class_id], confidence, corners)
            for class_id, confidence, corners in zip(
                found.class_id, found.confidence.tolist(), found.xyxy.tolist(), strict=True
            )
        ]
        took = round(1000 * (time.perf_counter() - start))
        return _success(
            predictions=predictions,
            count=len(predictions),
            command="detect",
            **dict.fromkeys(("duration", "inferenceMs", "processMs", "analysisRoundTripMs"), took),
            **_MODULE,
            **({"notice": found.notice} if found.notice else {}),
        )

    service.workers.check_room()
    async with service.uploads.fields(request) as fields:
        service.authorise(request, fields.get("api_key", b""))
        image, query = take_image(fields), _options(request, fields, model)
        start = time.perf_counter()
        return await service.detect(image, query, answer, request)


def _options(request: Request, fields: dict[str, bytes], model: str | None) -> DetectQuery:
    # Recorders add fields of their own, and on Windows write numbers in their locale.
    form = {name: text for name, text in fields.items() if name in DrawQuery.model_fields}
    form["min_confidence"] = form.get("min_confidence", b"").replace(b",", b".")
    defaults = {"min_confidence": DEFAULT_MIN_CONFIDENCE, "model": model}
    query = read_options(
        DetectQuery, request, form, defaults | service_of(request).settings.detect_defaults
    )
    if model and query.model != model:
        raise OptionError("model: the path names another")
    return query


def _success(**fields: Any) -> JSONResponse:
    return JSONResponse({"success": True, **fields})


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
