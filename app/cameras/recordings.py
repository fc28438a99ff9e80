"""Watching recordings: several at a time, with their events in order."""

import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

from passerby import Detector, OptionError, PasserbyError
from passerby.progress import Progress
from passerby.threads import available_cores
from passerby.video import Frame, Gap, read_video, write_video

from ..batch.executors import in_order
from ..batch.inputs import Source, find_inputs, relative_paths
from ..batch.provenance import sealing
from ..replies import CameraEvent
from .config import CameraSettings
from .naming import slug
from .outputs import Outputs
from .watcher import Watcher

_FRAMES_AHEAD = 4


class Recording(NamedTuple):
    """Each file is watched on its own: nothing says that one follows on from another."""

    camera: str
    settings: CameraSettings
    source: Source
    stem: Path  # of the files that are written about it

    def drawn_in(self, folder: Path) -> Path:
        return folder / f"{self.stem}.mp4"


def find_recordings(
    paths: Sequence[Path], settings: CameraSettings, camera: str | None, drawn: Path | None
) -> tuple[list[Recording], dict[str, list[Path]]]:
    """The videos in `paths`, and what was passed over. They go by their names, or by `camera`."""
    inputs = find_inputs(paths, settings.fps, drawn)
    videos = [source for source in inputs.sources if source.frames or source.error]
    if stills := [source.path for source in inputs.sources if not (source.frames or source.error)]:
        inputs.passed_over["still images"] = stills
    if not videos:
        raise OptionError(f"{stills[0]} is a still image, and there is no video: use `detect`")
    names = relative_paths(videos)
    uses = Counter(name.with_suffix("") for name in names)
    recordings = []
    for video, name in zip(videos, names, strict=True):
        short = name.with_suffix("") if uses[name.with_suffix("")] == 1 else name
        stem = short if camera is None else slug(camera) / short
        recordings.append(Recording(camera or short.as_posix(), settings, video, stem))
    return recordings, inputs.passed_over


class Playback:
    def __init__(
        self,
        detector_of: Callable[[CameraSettings], Detector],
        outputs: Outputs,
        draw: Path | None,
        stop: threading.Event,
    ) -> None:
        self._detector_of, self._outputs, self._draw, self._stop = detector_of, outputs, draw, stop
        self._done: Counter[Path] = Counter()  # frames, by each recording's stem

    def run(self, recordings: Sequence[Recording], progress: Progress) -> None:
        """Until all are watched or `stop` is set. A later file's events wait for the earlier."""
        total = sum(recording.source.frames for recording in recordings)
        # Cores that no file needs decode ahead.
        ahead = len(recordings) < available_cores()
        with ThreadPoolExecutor(available_cores()) as pool:
            jobs = []
            for recording in recordings:
                self._done[recording.stem] = 0
                events: SimpleQueue[CameraEvent | None] = SimpleQueue()
                jobs.append((pool.submit(self._watch, recording, events, ahead), events))
            try:
                for job, events in jobs:
                    for event in _arrivals(events):
                        if event:
                            self._outputs.write(event)
                        progress("Watching", min(self._done.total(), total - 1), total)
                    job.result()
            except BaseException:
                self._stop.set()
                raise
        progress("Watching", total, total)

    def _watch(
        self, recording: Recording, events: SimpleQueue[CameraEvent | None], ahead: bool
    ) -> None:
        source, outputs = recording.source, self._outputs
        try:
            if source.error:
                outputs.fail(source.path, source.error)
            elif not self._stop.is_set():
                watcher = Watcher(
                    recording.camera,
                    recording.settings,
                    self._detector_of(recording.settings),
                    lambda event, visit: events.put(outputs.pictured(event, visit, recording.stem)),
                    file=str(source.path),
                    snapshot_side=outputs.snapshot_side,
                )
                self._play(recording, watcher, ahead)
        except PasserbyError as error:
            outputs.fail(source.path, str(error))
        finally:
            events.put(None)

    def _play(self, recording: Recording, watcher: Watcher, ahead: bool) -> None:
        video = read_video(recording.source.path, recording.settings.fps)
        add_frame = None
        with ExitStack() as stack:
            stack.callback(watcher.finish)
            for each in stack.enter_context(closing(_read_ahead(video))) if ahead else video:
                if self._stop.is_set():
                    return
                if isinstance(each, Gap):
                    self._outputs.fail(recording.source.path, each.reason)
                    continue
                shot = watcher.look(each, each.time)
                self._done[recording.stem] += 1
                if self._draw:
                    if add_frame is None:
                        partial = stack.enter_context(sealing(recording.drawn_in(self._draw)))
                        add_frame = stack.enter_context(write_video(partial))
                    add_frame(shot.drawn(), each)


def _read_ahead(video: Iterator[Frame | Gap]) -> Generator[Frame | Gap]:
    with ThreadPoolExecutor(1) as decoder:
        coming = in_order(
            lambda _: decoder.submit(next, video, None).result, count(), _FRAMES_AHEAD
        )
        for _, each in coming:
            if each is None:
                return
            yield each


def _arrivals(events: SimpleQueue[CameraEvent | None]) -> Iterator[CameraEvent | None]:
    """Each event up to the closing None, and a None whenever it is time to show progress."""
    while True:
        try:
            if (event := events.get(timeout=0.2)) is None:
                return
        except Empty:
            event = None
        yield event
