"""The best picture of each visit, as a file."""

import logging
import os
import re
import threading
from collections import deque
from datetime import datetime
from pathlib import Path

from passerby import OptionError

from ..batch.provenance import SEAL_SIZE, is_sealed, sealing
from ..replies import CameraEvent
from .destinations import SnapshotSettings
from .naming import slug

log = logging.getLogger("passerby")

_LIVE_NAME = re.compile(r".+-(\d{8}T\d{6})Z-\d+\.jpg")


def live_name(start: CameraEvent) -> str:
    """Ids begin anew with each run, so the name has the visit's start, in UTC."""
    assert start.timestamp
    moment = datetime.fromisoformat(start.timestamp)
    return f"{slug(start.camera)}-{moment:%Y%m%dT%H%M%SZ}-{start.track_id}.jpg"


def save(path: Path, jpeg: bytes) -> None:
    with sealing(path) as partial:
        partial.write_bytes(jpeg)


class SnapshotStore:
    """A folder in which the oldest snapshots make room for new ones. Other files are left alone."""

    def __init__(self, settings: SnapshotSettings) -> None:
        self._folder, self._cap = settings.folder, settings.max_mb * 1e6
        self._folder.mkdir(parents=True, exist_ok=True)
        if not os.access(self._folder, os.W_OK):
            raise OptionError(f"snapshots.folder: cannot write to {self._folder}")
        names = filter(None, map(_LIVE_NAME.fullmatch, os.listdir(self._folder)))  # noqa: PTH208
        paths = (self._folder / name[0] for name in sorted(names, key=lambda name: name[1]))
        self._kept = deque((path, path.lstat().st_size) for path in paths)  # oldest first
        self._used = sum(size for _, size in self._kept)
        self._lock = threading.Lock()

    def add(self, start: CameraEvent, jpeg: bytes) -> str | None:
        """The file's name, if it could be stored."""
        path, size = self._folder / live_name(start), len(jpeg) + SEAL_SIZE
        try:
            with self._lock:
                self._make_room(size)
                save(path, jpeg)
                self._kept.append((path, size))
                self._used += size
        except (OSError, OptionError) as error:
            log.error("%s: no snapshot is stored: %s", start.camera, error)
            return None
        return path.name

    def _make_room(self, needed: int) -> None:
        if needed > self._cap:
            raise OptionError("it is larger than snapshots.max_mb")
        while self._used + needed > self._cap:
            oldest, size = self._kept.popleft()
            self._used -= size
            if is_sealed(oldest):
                oldest.unlink()
