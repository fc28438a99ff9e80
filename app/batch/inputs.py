"""From the paths that a user names to the images and frames to work on."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from passerby import ImageError, OptionError
from passerby.files import files_below
from passerby.images import SUFFIXES

VIDEO_SUFFIXES = frozenset(
    (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mjpeg", ".mts")
)
_SPARE_FRAMES = 0.1  # share by which a container's count of frames may be too high


class Item(NamedTuple):
    """An image file, a video's frame, or the error that stands in for the rest of a video."""

    path: Path
    frame: int | None = None
    bgr: np.ndarray | None = None
    frame_rate: float = 0
    error: str | None = None


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def list_files(paths: Sequence[Path], without: Path | None = None) -> list[Path]:
    """Each file once, folders searched in depth. The folder `without` is left out of searches."""
    files: dict[Path, Path] = {}
    left_out = without.resolve() if without else None
    for path in paths:
        if not path.is_dir():
            files.setdefault(path.resolve(), path)
            continue
        inner = left_out if left_out and path.resolve() in left_out.parents else None
        for file in files_below(path, SUFFIXES | VIDEO_SUFFIXES):
            if inner not in (real := file.resolve()).parents:
                files.setdefault(real, file)
    if not files:
        raise OptionError(f"found no images in {', '.join(map(str, paths))}")
    return list(files.values())


def count_items(path: Path) -> int:
    """For a video, its container's estimate."""
    if not is_video(path):
        return 1
    capture = _open_video(path)
    count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    capture.release()
    return max(count, 1)


def items_of(path: Path, skip: int = 0) -> Iterator[Item]:
    """A file's items, after the first `skip`."""
    items = _frames(path) if is_video(path) else iter([Item(path)])
    return (item for number, item in enumerate(items) if number >= skip)


def _open_video(path: Path) -> cv2.VideoCapture:
    # An absolute path, so that FFmpeg never takes a name for a URL.
    name = str(path.absolute()) if path.is_file() and str(path).isprintable() else ""
    return cv2.VideoCapture(name, cv2.CAP_FFMPEG)


def _frames(path: Path) -> Iterator[Item]:
    capture, count = _open_video(path), 0
    try:
        rate, promised = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
        seconds = 0.0
        while (read := capture.read())[0]:
            seconds = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield Item(path, count, read[1], rate)
            count += 1
    finally:
        capture.release()
    if not count:
        yield Item(path, error="this is not a readable video" if path.exists() else "no such file")
    elif max(count, seconds * rate) + 2 < (1 - _SPARE_FRAMES) * promised:
        yield Item(path, error=f"the video is cut short: {count} of {promised:.0f} frames")


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ImageError(f"cannot read {path}: {error.strerror}") from error
