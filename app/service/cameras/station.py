"""One camera of the cameras file, as the service runs and shows it."""

import logging
import threading
from collections import deque
from concurrent.futures import Executor, Future
from urllib.parse import quote

from passerby import Detector, PasserbyError

from ...cameras.config import CameraSettings
from ...cameras.live import PATIENCE, LiveFeed
from ...cameras.watcher import Listener, Shot, Visit, Watcher
from ...replies import Detection, ImageSize, Occupancy
from .pushed import PushedFeed
from .replies import CameraState, VisitReply

log = logging.getLogger("passerby")

PICTURE_SIDE = 1280  # of snapshots
_KEPT_VISITS = 20
_RESTART_SECONDS = 5


class Station:
    def __init__(self, name: str, settings: CameraSettings, model: str) -> None:
        self.name, self.settings, self.model = name, settings, model
        self._watcher: Watcher | None = None
        self._live: LiveFeed | None = None
        self.pushed: Future[PushedFeed] = Future()
        self.pushed.set_running_or_notify_cancel()  # so that no one request can cancel it
        self._fault: str | None = "preparing its model"
        self._past: deque[Visit] = deque(maxlen=_KEPT_VISITS)
        self._closing, self._running = threading.Event(), threading.Lock()

    def run(
        self, loading: Future[Detector], listener: Listener, pool: Executor, limit: float
    ) -> None:
        """Prepare the camera and, if it has a source, watch it until `close`."""
        try:
            detector = loading.result()
            self._watcher = Watcher(
                self.name,
                self.settings,
                detector,
                listener,
                snapshot_side=PICTURE_SIDE,
                megapixels=limit,
            )
        except PasserbyError as error:
            self._fault = str(error)
            log.error("%s: %s", self.name, error)
            return self.pushed.set_exception(error)
        self._fault = None
        if not self.settings.source:
            return self.pushed.set_result(PushedFeed(self._watcher))
        with self._running:
            self._live = LiveFeed(self._watcher, self.settings, pool)
            while not self._closing.is_set():
                try:
                    self._live.run()
                except Exception:
                    log.exception("%s: the camera failed, and starts again", self.name)
                    self._closing.wait(_RESTART_SECONDS)
            self._live.video.close()

    def close(self) -> None:
        """Returns once the open visits have ended."""
        self._closing.set()
        if self._live:
            self._live.video.close()
        with self._running:
            self.end_pushed_visits(0)

    def end_pushed_visits(self, idle: float = PATIENCE) -> None:
        """If its client has sent nothing for `idle` seconds."""
        if self.pushed.done() and not self._fault and self.pushed.result().idle >= idle:
            self.pushed.result().finish()

    def remember(self, visit: Visit) -> None:
        self._past.appendleft(visit)

    @property
    def problem(self) -> str | None:
        return self._fault or (self._live.problem if self._live else None)

    @property
    def latest(self) -> Shot | None:
        return self._watcher.latest if self._watcher else None

    def occupancy(self) -> Occupancy:
        visits = self._open_visits()
        zones = {zone: sum(zone in visit.zones for visit in visits) for zone in self.settings.zones}
        return Occupancy(count=len(visits), zones=zones)

    def state(self) -> CameraState:
        shot, watcher, video = self.latest, self._watcher, self._live.video if self._live else None
        layout, problem = shot.layout if shot else self.settings, self.problem
        return CameraState(
            name=self.name,
            kind="live" if self.settings.source else "pushed",
            model=self.model,
            online=problem is None,
            problem=problem,
            image=ImageSize.of(shot.found) if shot else None,
            notice=shot.found.notice if shot else None,
            time=round(shot.time, 3) if shot else None,
            zones=layout.zones,
            lines=layout.lines,
            excluded=layout.excluded,
            tracks=Detection.all_of(shot.found) if shot else [],
            occupancy=self.occupancy(),
            frames=watcher.frames if watcher else 0,
            lag=round(watcher.lag, 4) if watcher else 0,
            dropped=video.dropped if video else 0,
            reconnections=video.reconnections if video else 0,
        )

    def visits(self) -> list[VisitReply]:
        """The open ones and the last few that ended, newest first."""
        by_track = {visit.start.track_id: visit for visit in self._known_visits()}
        return [self._described(by_track[track]) for track in sorted(by_track, reverse=True)]

    def snapshot(self, track_id: int | None) -> bytes | None:
        return next((v.jpeg for v in self._known_visits() if v.start.track_id == track_id), None)

    def _known_visits(self) -> list[Visit]:
        """One that ends meanwhile is listed twice."""
        return [*self._open_visits(), *self._past.copy()]

    def _open_visits(self) -> list[Visit]:
        return list(self._watcher.visits.copy().values()) if self._watcher else []

    def _described(self, visit: Visit) -> VisitReply:
        start, end = visit.start, visit.end
        return VisitReply(
            track_id=start.track_id,
            label=start.label,
            start=start.timestamp or "",
            end=end.timestamp if end else None,
            confidence=round(visit.confidence, 6),
            zones=list(visit.entered),
            snapshot=f"/cameras/{quote(self.name, '')}/visits/{start.track_id}/snapshot",
        )
