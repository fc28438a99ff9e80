"""What `passerby watch` writes: lines of events, snapshots and a summary."""

import logging
import math
import os
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from passerby import OptionError
from passerby.files import replacing, try_lock

from ..batch.provenance import has_receipt, refuse_foreign, write_receipt
from ..replies import CameraEvent
from .config import CameraSettings
from .snapshots import live_name, save
from .watcher import Visit

log = logging.getLogger("passerby")


class Outputs:
    """Any thread may use it."""

    def __init__(self, lines: IO[str], snapshots: Path | None) -> None:
        self._lines, self._snapshots, self._lock = lines, snapshots, threading.Lock()
        self._counts: defaultdict[str, Counter[tuple[str | None, ...]]] = defaultdict(Counter)
        self.failed = False
        self.snapshot_side = math.inf if snapshots else None

    def pictured(self, event: CameraEvent, visit: Visit, stem: Path | None = None) -> CameraEvent:
        """The event, with the file of the visit's snapshot if it ends one."""
        if not (self._snapshots and event.event == "end"):
            return event
        name = f"{stem}-{event.track_id}.jpg" if stem else live_name(visit.start)
        try:
            save(path := self._snapshots / name, visit.jpeg)
        except (OptionError, OSError) as error:  # the event matters more than its picture
            self.fail(event.camera, str(error))
            return event
        return event.model_copy(update={"snapshot": str(path)})

    def write(self, event: CameraEvent) -> None:
        with self._lock:
            print(event.line_of_json(), file=self._lines, flush=True)
            self._counts[event.camera][event.event, event.zone or event.line, event.direction] += 1

    def fail(self, what: object, problem: str) -> None:
        self.failed = True
        log.error("%s: %s", what, problem)

    def summary(self, cameras: Iterable[tuple[str, CameraSettings]]) -> Iterator[str]:
        for name, settings in dict(cameras).items():
            counts = self._counts[name]
            yield f"{name}: {_counted(counts['start', None, None], 'visit')}"
            for zone in settings.zones:
                yield f"  zone {zone}: entered {_counted(counts['enter', zone, None], 'time')}"
            for line in settings.lines:
                ways = sorted(
                    (key[2], n) for key, n in counts.items() if key[:2] == ("cross", line)
                )
                total = _counted(sum(n for _, n in ways), "crossing")
                yield ", ".join([f"  line {line}: {total}", *(f"{n} {way}" for way, n in ways)])


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


@contextmanager
def event_lines(out: Path | None, *, live: bool) -> Iterator[IO[str]]:
    """Live events cannot be had again, so they are added to a file. Others replace it."""
    if out is None:
        yield sys.stdout
        return
    if out.suffix.lower() != ".jsonl":
        raise OptionError(f"--out: the name must end in .jsonl: {out}")
    refuse_foreign(out, _holds_events if live else has_receipt)
    out.parent.mkdir(parents=True, exist_ok=True)
    if live:
        with out.open("a", encoding="ascii") as lines:
            if not try_lock(lines):
                raise OptionError(f"another command is writing {out}")
            lines.write("\n" * _ends_midway(out))
            yield lines
    else:
        with replacing(out) as partial:
            with partial.open("w", encoding="ascii") as lines:
                yield lines
            refuse_foreign(out, has_receipt)
            write_receipt(out, partial)


def _holds_events(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(100).startswith(b'{"event": "')


def _ends_midway(path: Path) -> bool:
    """Whether a power cut left half a line."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        return file.read() not in b"\n"
