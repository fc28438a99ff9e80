"""Passerby's own HTTP interface."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.security import APIKeyHeader
from pydantic import BaseModel

from passerby import Classifier, OptionError
from passerby.images import Picture

from ..catalog import ModelInfo
from ..drawing import annotate, encode
from ..replies import ClassifyReply, ErrorReply
from . import doods
from .cameras.replies import TracksReply
from .cameras.tracking import track
from .options import ClassifyQuery, DrawQuery, query_parameters, read_options
from .state import Search, service_of
from .uploads import take_image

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


def errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": ErrorReply} for status in statuses}


async def authorise(request: Request, _: Annotated[str | None, Depends(_KEY_HEADER)]) -> None:
    service_of(request).authorise(request)


_WORK_ERRORS = errors(400, 404, 408, 413, 422, 503)
guarded = APIRouter(dependencies=[Depends(authorise)], responses=errors(401))
public = APIRouter()


class ModelsReply(BaseModel):
    models: list[ModelInfo]
    default_detector: str
    default_classifier: str


class HealthReply(BaseModel):
    status: Literal["ok"] = "ok"


@guarded.post(
    "/detect",
    response_model=TracksReply,
    responses={200: {"content": {"image/jpeg": {}}}, **_WORK_ERRORS},
    openapi_extra=_TAKES_IMAGE | {"parameters": query_parameters(DrawQuery)},
)
async def detect(request: Request) -> Response:
    """Find the objects in an image, sent as the multipart field `image` or as the raw body."""
    service = service_of(request)

    def answer(search: Search) -> Response:
        reply = TracksReply.of(search.model, search.found)
        reply.events = search.events
        if not (query.draw or query.patch_map):
            return _json(reply)
        rgb, _ = search.picture.pixels(max(search.picture.size) / _DRAWN_SIDE)
        drawn = encode(annotate(rgb, reply, search.detector, query.patch_map))
        headers = {"X-Passerby-Notice": reply.notice} if reply.notice else None
        return Response(drawn, headers=headers, media_type="image/jpeg")

    service.workers.check_room()
    async with service.uploads.fields(request) as fields:
        image = take_image(fields)
        if doods.is_message(image):
            return await doods.detect(request, image, fields)
        query = read_options(DrawQuery, request, fields, service.settings.detect_defaults)
        if query.camera:
            return await track(request, image, query, fields, answer)
        if query.time is not None:
            raise OptionError("time: it needs camera=NAME")
        return await service.detect(image, query, answer, request)


@guarded.post(
    "/classify",
    response_model=ClassifyReply,
    responses=_WORK_ERRORS,
    openapi_extra=_TAKES_IMAGE | {"parameters": query_parameters(ClassifyQuery)},
)
async def classify(request: Request) -> Response:
    """Name what a patch shows. It is sent as for /detect."""
    service = service_of(request)

    def work(classifier: Classifier, picture: Picture, _: int) -> Response:
        return _json(ClassifyReply.of(name, classifier.classify(picture, roi=query.roi)))

    service.workers.check_room()
    async with service.uploads.fields(request) as fields:
        image, query = take_image(fields), read_options(ClassifyQuery, request, fields, {})
        name = query.model or service.settings.classifier
        return await service.apply(name, Classifier, image, work, request)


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


@public.get("/health", responses=errors(503))
async def health(request: Request) -> HealthReply:
    """200 once the default detector is ready."""
    if reason := service_of(request).not_ready:
        raise HTTPException(503, reason, {"Retry-After": "1"})
    return HealthReply()


def _json(reply: BaseModel) -> Response:
    return Response(reply.model_dump_json(), media_type="application/json")
