"""The best picture of each visit, as a file."""

from datetime import datetime
from pathlib import Path

from ..batch.provenance import sealing
from ..replies import CameraEvent
from .naming import slug


def live_name(start: CameraEvent) -> str:
    """Ids begin anew with each run, so the name has the visit's start, in UTC."""
    assert start.timestamp
    moment = datetime.fromisoformat(start.timestamp)
    return f"{slug(start.camera)}-{moment:%Y%m%dT%H%M%SZ}-{start.track_id}.jpg"


def save(path: Path, jpeg: bytes) -> None:
    with sealing(path) as partial:
        partial.write_bytes(jpeg)
