"""What the cameras see, over HTTP. No route takes or gives a source."""

import re
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from passerby.records import Record

from ...drawing import encode, shrunk
from ..options import query_parameters, read_options
from ..routes import authorise, errors
from ..state import service_of
from .events import KEPT_EVENTS
from .replies import CamerasReply, CameraState, EventsReply, VisitsReply
from .site import Site
from .station import PICTURE_SIDE

_PRIVATE = {"Cache-Control": "no-store"}
_JPEG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/jpeg": {}}}, **errors(503)}
# An address, or a name that no public DNS can hand out.
_LOCAL_HOST = re.compile(r"([\d.]+|\[.*\]|[\w-]*|.*\.(local|localhost|internal|home\.arpa))(:\d+)?")


async def _site(request: Request) -> Site:
    """Without a key, a web page could point its own name at this machine and read the cameras."""
    service, host = service_of(request), request.headers.get("host", "").lower()
    if service.settings.api_key is None and not _LOCAL_HOST.fullmatch(host):
        raise HTTPException(403, "to reach the cameras by a domain name, set PASSERBY_API_KEY")
    return service.site


TheSite = Annotated[Site, Depends(_site)]
router = APIRouter(dependencies=[Depends(authorise)], responses=errors(401, 403, 404, 422))


class FrameQuery(Record):
    draw: bool = Field(True, description="Show the tracks, zones, lines and excluded areas.")
    max_side: int = Field(PICTURE_SIDE, ge=16, description="Shrink a larger frame to this.")


class FeedQuery(Record):
    camera: str | None = Field(None, description="Only this camera's.")
    after: int | None = Field(None, ge=0, description="Only those after the event with this id.")


class EventsQuery(FeedQuery):
    limit: int = Field(100, ge=1, le=KEPT_EVENTS, description="At most this many.")


@router.get("/cameras")
async def cameras(site: TheSite) -> CamerasReply:
    """The state of each camera in the operator's file."""
    return CamerasReply(cameras=[station.state() for station in site.stations.values()])


@router.get("/cameras/{name}")
async def camera(site: TheSite, name: str) -> CameraState:
    """One camera's state."""
    return site.station(name).state()


@router.get(
    "/cameras/{name}/frame",
    response_class=Response,
    responses=_JPEG,
    openapi_extra={"parameters": query_parameters(FrameQuery)},
)
async def frame(request: Request, site: TheSite, name: str) -> Response:
    """The latest frame that was looked at."""
    station, query = site.station(name), read_options(FrameQuery, request, {}, {})
    if (shot := station.latest) is None:
        why = station.problem or "none was pushed"
        raise HTTPException(503, f"the camera has no frame yet: {why}", {"Retry-After": "1"})

    def render(_: int) -> bytes:
        return encode(
            shot.drawn(query.max_side) if query.draw else shrunk(shot.rgb(), query.max_side)
        )

    return _picture(await service_of(request).workers.run(render))


@router.get("/cameras/{name}/visits")
async def visits(site: TheSite, name: str) -> VisitsReply:
    """The open visits, and the last few that have ended."""
    return VisitsReply(visits=site.station(name).visits())


@router.get("/cameras/{name}/visits/{track_id}/snapshot", response_class=Response, responses=_JPEG)
async def snapshot(site: TheSite, name: str, track_id: str) -> Response:
    """A visit's best picture so far."""
    if not (jpeg := site.station(name).snapshot(_number(track_id))):
        raise HTTPException(404, "the camera has no such recent visit")
    return _picture(jpeg)


@router.get("/events", openapi_extra={"parameters": query_parameters(EventsQuery)})
async def events(request: Request, site: TheSite) -> EventsReply:
    """The latest events or, with `after`, the next ones."""
    query = read_options(EventsQuery, request, {}, {})
    found = site.events.since(query.after or 0, _checked_camera(site, query))
    return EventsReply(
        events=found[-query.limit :] if query.after is None else found[: query.limit]
    )


@router.get("/events/stream", include_in_schema=False)  # OpenAPI has no word for an endless reply
async def event_stream(request: Request, site: TheSite) -> StreamingResponse:
    query = read_options(FeedQuery, request, {}, {})
    after = _number(request.headers.get("last-event-id", "")) or query.after
    return StreamingResponse(
        site.events.follow(after, _checked_camera(site, query)),
        headers=_PRIVATE | {"X-Accel-Buffering": "no"},  # or nginx would hold events back
        media_type="text/event-stream",
    )


def _checked_camera(site: Site, query: FeedQuery) -> str | None:
    return site.station(query.camera).name if query.camera else None


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else None


def _picture(jpeg: bytes) -> Response:
    return Response(jpeg, headers=_PRIVATE, media_type="image/jpeg")
