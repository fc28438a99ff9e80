"""The JSON of the cameras' routes."""

from typing import Literal

from pydantic import BaseModel, Field

from ...replies import CameraEvent, Detection, DetectReply, ImageSize, Occupancy, optional

Points = tuple[tuple[float, float], ...]


class CameraState(BaseModel):
    """Points and boxes are in pixels of the latest frame."""

    name: str
    kind: Literal["live", "pushed"]
    model: str
    online: bool
    problem: str | None = Field(description="Why it is not online.")
    image: ImageSize | None = Field(description="Null until the first frame.")
    notice: str | None = optional("Present if the work limit raised the default min_height.")
    time: float | None = Field(description="Of the latest frame, on its events' clock.")
    zones: dict[str, Points]
    lines: dict[str, Points]
    excluded: tuple[Points, ...]
    tracks: list[Detection]
    occupancy: Occupancy
    frames: int = Field(description="Those that were looked at.")
    dropped: int = Field(description="Frames that were due, but were overtaken by a newer one.")
    lag: float = Field(description="Seconds from the latest frame's arrival to its events.")
    reconnections: int


class CamerasReply(BaseModel):
    cameras: list[CameraState]


class VisitReply(BaseModel):
    track_id: int
    label: str
    start: str = Field(description="In UTC, as in ISO 8601.")
    end: str | None = Field(description="Null while it lasts.")
    confidence: float
    zones: list[str] = Field(description="Those that it has entered.")
    snapshot: str = Field(description="The route of its best picture.")


class VisitsReply(BaseModel):
    visits: list[VisitReply] = Field(description="Newest first.")


class EventsReply(BaseModel):
    events: list[CameraEvent] = Field(description="Oldest first.")


class TracksReply(DetectReply):
    events: list[CameraEvent] | None = optional("With `camera`: those that this frame caused.")
