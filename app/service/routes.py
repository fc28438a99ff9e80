"""Passerby's own HTTP interface."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.security import APIKeyHeader
from pydantic import BaseModel, Field

from passerby import Classifier, Detector
from passerby.classification.classifier import ClassifyOptions
from passerby.detection.options import DetectOptions
from passerby.images import open_image

from ..catalog import ModelInfo
from ..drawing import annotate, encode
from ..replies import ClassifyReply, DetectReply, ErrorReply
from .state import service_of
from .uploads import image_of

_DRAWN_SIDE = 2048  # larger pictures may come back at a half, a quarter or an eighth
_KEY_HEADER = APIKeyHeader(
    name="X-API-Key", auto_error=False, description="If the operator set one."
)
_BYTES = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"image": _BYTES}, "required": ["image"]}
_TAKES_IMAGE = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {"schema": _FORM},
            "application/octet-stream": {"schema": _BYTES},
        },
    }
}


def _errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": ErrorReply} for status in statuses}


async def _authorise(request: Request, _: Annotated[str | None, Depends(_KEY_HEADER)]) -> None:
    service_of(request).authorise(request)


_WORK_ERRORS = _errors(400, 404, 408, 413, 422, 503)
guarded = APIRouter(dependencies=[Depends(_authorise)], responses=_errors(401))
public = APIRouter()


class DetectQuery(DetectOptions, defer_build=False):
    model: str | None = Field(None, description="A detector from /models. Default: person.")
    draw: bool = Field(False, description="Answer with a JPEG that shows the boxes.")
    patch_map: bool = Field(
        False, description="Answer with a JPEG of a Hausdorff model's patch probabilities."
    )


class ClassifyQuery(ClassifyOptions, defer_build=False):
    model: str | None = Field(None, description="A classifier from /models. Default: person-patch.")


class ModelsReply(BaseModel):
    models: list[ModelInfo]
    default_detector: str
    default_classifier: str


class HealthReply(BaseModel):
    status: Literal["ok"] = "ok"


@guarded.post(
    "/detect",
    response_model=DetectReply,
    responses={200: {"content": {"image/jpeg": {}}}, **_WORK_ERRORS},
    openapi_extra=_TAKES_IMAGE,
)
async def detect(request: Request, query: Annotated[DetectQuery, Query()]) -> Response:
    """Find the objects in an image, sent as the multipart field `image` or as the raw body."""
    service = service_of(request)
    settings, name = service.settings, query.model or service.settings.detector
    service.catalog.check(name, Detector)
    options = {option: getattr(query, option) for option in DetectOptions.model_fields}

    def work(image: bytes, threads: int) -> Response:
        detector = service.catalog.get(name, Detector)
        with open_image(image, max_megapixels=settings.max_megapixels) as picture:
            limit = settings.max_scanned_megapixels
            found = detector.detect(
                picture, threads=threads, max_scanned_megapixels=limit, **options
            )
            reply = DetectReply.of(name, found)
            if not (query.draw or query.patch_map):
                return _json(reply)
            rgb, _ = picture.pixels(max(picture.size) / _DRAWN_SIDE)
            drawn = encode(annotate(rgb, reply, detector, query.patch_map))
        return Response(drawn, media_type="image/jpeg")

    service.workers.check_room()
    async with service.uploads.fields(request) as fields:
        image = image_of(fields)
        return await service.workers.run(request, lambda threads: work(image, threads))


@guarded.post(
    "/classify", response_model=ClassifyReply, responses=_WORK_ERRORS, openapi_extra=_TAKES_IMAGE
)
async def classify(request: Request, query: Annotated[ClassifyQuery, Query()]) -> Response:
    """Name what a patch shows. It is sent as for /detect."""
    service = service_of(request)
    name = query.model or service.settings.classifier
    service.catalog.check(name, Classifier)

    def work(image: bytes) -> Response:
        classifier = service.catalog.get(name, Classifier)
        with open_image(image, max_megapixels=service.settings.max_megapixels) as picture:
            return _json(ClassifyReply.of(name, classifier.classify(picture, roi=query.roi)))

    service.workers.check_room()
    async with service.uploads.fields(request) as fields:
        image = image_of(fields)
        return await service.workers.run(request, lambda _: work(image))


@guarded.get("/models")
async def models(request: Request) -> ModelsReply:
    """The bundled models and the operator's own."""
    service = service_of(request)
    return ModelsReply(
        models=list(service.catalog.models.values()),
        default_detector=service.settings.detector,
        default_classifier=service.settings.classifier,
    )


@guarded.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request) -> Response:
    """Prometheus metrics."""
    return request.app.state.metrics.response()


@public.get("/health", responses=_errors(503))
async def health(request: Request) -> HealthReply:
    """200 once the default detector is ready."""
    if reason := service_of(request).not_ready:
        raise HTTPException(503, reason, {"Retry-After": "1"})
    return HealthReply()


def _json(reply: BaseModel) -> Response:
    return Response(reply.model_dump_json(), media_type="application/json")
