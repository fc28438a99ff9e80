"""From the paths that a user names to the images and frames to work on."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from passerby import ImageError, OptionError
from passerby.files import is_hidden, walk
from passerby.images import SUFFIXES, open_image
from passerby.video import Frame, Gap, VideoError, count_frames, read_video, sample

from .provenance import is_sealed

# Any file that decodes is a video. One of these that does not is an error, and not passed over.
_VIDEO_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "264 265 3gp asf avi dav flv h264 h265 hevc m2ts m4v mjpeg mjpg mkv mov mp4 mpeg "  # noqa: SIM905
    "mpg mts mxf ts vob webm wmv".split()
)
_TIFF_STARTS = b"II*\0", b"MM\0*"


class Source(NamedTuple):
    """An image, a video, or a path that cannot be read."""

    path: Path
    version: str = ""  # changes when the file is changed or swapped
    frames: int = 0  # a video's estimate
    error: str | None = None


class Item(NamedTuple):
    """What one line of results is about: an image, a frame, or an error."""

    source: Source
    frame: Frame | None = None
    time: float | None = None
    error: str | None = None

    def image(self) -> Path | np.ndarray:
        return self.frame.rgb() if self.frame else self.source.path


class Inputs(NamedTuple):
    paths: Sequence[Path]  # as the user named them
    fps: float | None
    sources: list[Source]
    passed_over: dict[str, list[Path]]  # by reason

    def items_of(self, source: Source) -> Iterator[Item]:
        if not source.frames:
            yield Item(source, error=source.error)
            return
        try:
            for each in sample(read_video(source.path), self.fps):
                if isinstance(each, Gap):
                    yield Item(source, time=each.time, error=each.reason)
                else:
                    yield Item(source, each, each.time)
        except VideoError as error:
            yield Item(source, error=str(error))


def find_inputs(paths: Sequence[Path], fps: float | None, drawn: Path | None = None) -> Inputs:
    """Each file once, folders searched in depth. Earlier drawings below `drawn` are left out."""
    if fps is not None and not 0 < fps <= 1000:
        raise OptionError(f"--fps: expected a number above 0 and up to 1000, not {fps:g}")
    sources: dict[Path, Source] = {}
    passed_over = defaultdict(list)
    drawings = drawn and _real(drawn)
    for named in paths:
        searched = os.path.isdir(named)  # noqa: PTH112 (never raises)
        for path in walk(named) if searched else [named]:
            if (real := _real(path)) in sources:
                continue
            if path != named and is_hidden(path.name):
                passed_over["hidden"].append(path)
            elif searched and drawings in real.parents and _is_drawing(path):
                passed_over["drawn earlier"].append(path)
            elif source := _identify(path, fps, expected=not searched):
                sources[real] = source
            else:
                passed_over["neither image nor video"].append(path)
    if not sources:
        count = sum(map(len, passed_over.values()))
        names = ", ".join(map(str, paths))
        raise OptionError(f"found no images or videos in {names}, and passed over {count} files")
    return Inputs(paths, fps, list(sources.values()), passed_over)


def relative_paths(sources: Sequence[Source]) -> list[Path]:
    """Each one's path from the deepest folder that holds them all."""
    whole = [Path(os.path.abspath(s.path)) for s in sources]  # noqa: PTH100 (keeps links' names)
    root = os.path.commonpath([path.parent for path in whole])
    return [path.relative_to(root) for path in whole]


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises on a loop of links


def _is_drawing(path: Path) -> bool:
    return os.path.isfile(path) and is_sealed(path)  # noqa: PTH113 (never raises)


def _identify(path: Path, fps: float | None, *, expected: bool) -> Source | None:
    """None if it is neither image nor video, and neither its name nor the user `expected` one."""
    suffix = path.suffix.lower()
    expected |= suffix in SUFFIXES or suffix in _VIDEO_SUFFIXES
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            os.scandir(path).close()  # raises what kept it from being searched
        if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device might never end
            return Source(path, error="this is not a regular file") if expected else None
        version = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if suffix in SUFFIXES:
            return Source(path, version)
        with path.open("rb") as file:
            is_camera_raw = file.read(4) in _TIFF_STARTS  # as an image, it is only its thumbnail
    except OSError as error:
        return Source(path, error=f"cannot read {path}: {error.strerror}")
    try:
        frames, problem = count_frames(path), None
    except VideoError as error:
        frames, problem = 0, str(error)
    if frames <= 1 and (expected or not is_camera_raw):
        with suppress(ImageError), open_image(path):
            return Source(path, version)
    if frames:
        return Source(path, version, count_frames(path, fps) if fps else frames)
    return Source(path, version, error=problem) if expected else None
