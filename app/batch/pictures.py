"""Writing a job's annotated images and videos."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

from passerby import Detector, OptionError
from passerby.files import replacing, write_atomically
from passerby.images import read_rgb

from ..drawing import annotate, encode
from ..replies import DetectReply
from .inputs import Item, is_video

_KEPT_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}


class Pictures:
    """Mirrors the inputs' folders below `folder`, so that equal names do not collide."""

    def __init__(
        self, folder: Path, files: Sequence[Path], detector: Detector, patch_map: bool
    ) -> None:
        self._detector, self._patch_map = detector, patch_map
        whole = [Path(os.path.abspath(file)) for file in files]  # noqa: PTH100 (keeps links' names)
        root = os.path.commonpath([file.parent for file in whole])
        self.targets = {
            file: folder / _drawn_name(path.relative_to(root))
            for file, path in zip(files, whole, strict=True)
        }
        inputs = {_identity(file) for file in files}
        for target in self.targets.values():
            if _identity(target) in inputs:
                raise OptionError(
                    f"--draw would overwrite the input {target}: choose another folder"
                )
        if len(set(self.targets.values())) < len(files):
            raise OptionError("--draw: two inputs would get the same name; draw them separately")
        self._video, self._filming = ExitStack(), Path()
        self._writer: cv2.VideoWriter | None = None

    def draw_image(self, item: Item, reply: DetectReply) -> None:
        target = self._prepared(item.path)
        drawn = annotate(read_rgb(item.path), reply, self._detector, self._patch_map)
        write_atomically(target, encode(drawn, _KEPT_FORMATS[target.suffix.lower()]))

    def draw_frame(self, item: Item, bgr: np.ndarray, reply: DetectReply) -> None:
        if self._writer is None or item.path != self._filming:
            self.close(finished=True)
            partial = self._video.enter_context(replacing(self._prepared(item.path)))
            codec, rate = cv2.VideoWriter.fourcc(*"mp4v"), item.frame_rate or 25
            self._writer = cv2.VideoWriter(str(partial.absolute()), codec, rate, bgr.shape[1::-1])
            self._filming = item.path
            self._video.callback(self._writer.release)
        drawn = annotate(read_rgb(bgr, "bgr"), reply, self._detector, self._patch_map)
        self._writer.write(cv2.cvtColor(drawn, cv2.COLOR_RGB2BGR))

    def close(self, *, finished: bool) -> None:
        """A video gets its name only once it is whole."""
        self._writer = None
        if finished:
            self._video.close()
        else:
            self._video.__exit__(InterruptedError, InterruptedError(), None)

    def _prepared(self, file: Path) -> Path:
        self.targets[file].parent.mkdir(parents=True, exist_ok=True)
        return self.targets[file]


def _drawn_name(path: Path) -> Path:
    suffix = path.suffix.lower()
    if suffix in (*_KEPT_FORMATS, ".mp4"):
        return path
    return path.with_name(path.name + (".mp4" if is_video(path) else ".jpg"))


def _identity(path: Path) -> object:
    """Equal for two names of one file, through links or another letter case."""
    try:
        status = path.stat()
    except OSError:
        return path.resolve()
    return status.st_dev, status.st_ino
