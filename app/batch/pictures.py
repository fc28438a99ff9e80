"""Writing a job's annotated images and videos."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from passerby import Detector, OptionError
from passerby.images import read_rgb
from passerby.video import write_video

from ..drawing import annotate, encode
from ..replies import DetectReply
from .inputs import Item, Source, relative_paths
from .provenance import is_sealed, refuse_foreign, sealing

_KEPT_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}


class Pictures:
    """Mirrors the inputs' folders below `folder`, so that equal names do not collide."""

    def __init__(
        self, folder: Path, sources: Sequence[Source], detector: Detector, patch_map: bool
    ) -> None:
        self.folder, self.patch_map, self._detector = folder, patch_map, detector
        self.targets = {
            source: folder / _drawn_name(path, source)
            for source, path in zip(sources, relative_paths(sources), strict=True)
            if not source.error
        }
        refuse_overwriting(self.targets.values(), sources)

    @contextmanager
    def drawing(self, source: Source) -> Iterator[Callable[[Item, DetectReply], None]]:
        """A function that draws each of a source's items. A video gets its name at the end."""
        add_frame = None

        def draw(item: Item, reply: DetectReply) -> None:
            nonlocal add_frame
            target = self.targets[source]
            drawn = annotate(read_rgb(item.image()), reply, self._detector, self.patch_map)
            if item.frame:
                if add_frame is None:
                    partial = video.enter_context(sealing(target))
                    add_frame = video.enter_context(write_video(partial))
                add_frame(drawn, item.frame)
            else:
                with sealing(target) as partial:
                    partial.write_bytes(encode(drawn, _KEPT_FORMATS[target.suffix.lower()]))

        with ExitStack() as video:
            yield draw


def refuse_overwriting(targets: Collection[Path], sources: Sequence[Source]) -> None:
    """Pass if drawing to `targets` loses nothing."""
    inputs = {_identity(source.path) for source in sources}
    for target in targets:
        if _identity(target) in inputs:
            raise OptionError(f"--draw would overwrite the input {target}: choose another folder")
        refuse_foreign(target, is_sealed)
    if len(set(targets)) < len(targets):
        raise OptionError("--draw: two inputs would get the same name; draw them separately")


def _drawn_name(path: Path, source: Source) -> Path:
    kept = [".mp4"] if source.frames else list(_KEPT_FORMATS)
    return path if path.suffix.lower() in kept else path.with_name(path.name + kept[0])


def _identity(path: Path) -> object:
    """Equal for two names of one file, through links or another letter case."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
