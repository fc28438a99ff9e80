"""From the sources on a command line to the cameras to watch."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from passerby import OptionError

from .config import CameraSettings, read_cameras
from .recordings import Recording, find_recordings
from .sources import Source


class Lineup:
    """`options` overrule a cameras file's. Earlier drawings below `drawn` are left out."""

    def __init__(self, sources: Sequence[str], options: dict[str, Any], drawn: Path | None) -> None:
        self.live: dict[str, CameraSettings] = {}
        self.recordings: list[Recording] = []
        self.passed_over: dict[str, list[Path]] = defaultdict(list)
        self._drawn, self._names = drawn, set[str]()
        common, paths = CameraSettings.parse(options), []
        for position, text in enumerate(sources, 1):
            if text.lower().endswith(".toml") and "://" not in text:
                self._add_file(Path(text), common)
                continue
            try:
                source = Source.parse(text, Path())
            except ValueError as error:
                raise OptionError(f"source {position}: {error}") from None
            if source.kind == "recordings":
                paths.append(Path(source.address))
            else:
                self._add(self._free(source.public_name), common.updated(source=source))
        if paths:
            self._add_recordings(paths, common, None)

    def cameras(self) -> list[tuple[str, CameraSettings]]:
        return [*((each.camera, each.settings) for each in self.recordings), *self.live.items()]

    def _add_file(self, path: Path, common: CameraSettings) -> None:
        file = read_cameras(path)
        cameras = file.cameras
        if not any(settings.source for settings in cameras.values()):
            raise OptionError(f'{path} names no source: add [cameras.NAME] with source = "..."')
        if file.mqtt or file.webhook or file.snapshots:
            self.passed_over["[mqtt], [webhook] and [snapshots] are for `serve`"].append(path)
        for name, settings in cameras.items():
            self._add(name, settings.updated(**common.given(CameraSettings)))

    def _add(self, name: str, settings: CameraSettings) -> None:
        if name in self._names:
            raise OptionError(f"two cameras are named '{name}': rename one")
        self._names.add(name)
        if settings.source is None:
            self.passed_over["cameras without a source"].append(Path(name))
        elif settings.source.kind == "recordings":
            self._add_recordings([Path(settings.source.address)], settings, name)
        else:
            self.live[name] = settings

    def _add_recordings(
        self, paths: list[Path], settings: CameraSettings, camera: str | None
    ) -> None:
        recordings, passed_over = find_recordings(paths, settings, camera, self._drawn)
        self.recordings += recordings
        for reason, files in passed_over.items():
            self.passed_over[reason] += files

    def _free(self, name: str) -> str:
        numbered = (f"{name}-{number}" if number > 1 else name for number in count(1))
        return next(each for each in numbered if each not in self._names)
