"""From a file, a folder or a zip file to one data set."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

from ..errors import DataError
from ..files import files_below
from .archives import is_zip, unpacked
from .dataset import Dataset, Origin, PatchSet
from .files import FileFinder
from .folders import class_splits, read_backgrounds
from .layouts import file_splits, folder_splits
from .splits import Purpose, choose
from .summary import FEW, grouped
from .yolo import has_rows

Location = str | PathLike[str]
Data = Location | Sequence[Location] | Dataset | PatchSet


class Source:
    """A file, folder or zip file, whose splits are known before any is read."""

    def __init__(self, location: Location) -> None:
        self.path = path = Path(location)
        self.is_zip = is_zip(path)
        root = unpacked(path) if self.is_zip else path if path.is_dir() else None
        self.finder = FileFinder(root, confined=self.is_zip)
        self.splits = folder_splits(root, self.finder) if root else file_splits(path)
        self.is_annotated = bool(self.splits)
        if root and not self.splits:
            self.splits = class_splits(root)

    def read(self, purpose: Purpose = "train", split: str | None = None) -> Dataset | PatchSet:
        if not self.splits:
            raise DataError(
                f"{self.path} holds no COCO, Pascal VOC or YOLO annotations, none of Labelme, "
                f"CVAT, Label Studio or dlib, and no folder for each class{self._hint()}"
            )
        chosen = choose(self.splits, self.path, purpose, split)
        data = chosen.read(chosen.files)
        absent = [s for s in self.splits if not s.files and s.name != chosen.name]
        data.skipped.extend(note for each in (chosen, *absent) for note in each.notes)
        if isinstance(data, Dataset) and not data.scenes:
            raise DataError(
                f"{self.path} has no usable images. {' '.join(data.skipped[:1])}".strip()
            )
        others = tuple(s.name for s in self.splits if s.files and s.name != chosen.name)
        return replace(data, origins=(Origin(self.path, chosen.format, chosen.name, others),))

    def _hint(self) -> str:
        for file in files_below(self.finder.root or self.path, [".txt", ".json", ".xml"]):
            if file.suffix.lower() != ".txt":
                return f". Name a file such as {file} to see what is wrong with it"
            if has_rows(file):
                return f". Labels such as {file} match no image"
        return ""


def read_data(
    location: Location, purpose: Purpose = "train", split: str | None = None
) -> Dataset | PatchSet:
    """The split called `split`, or else the one for `purpose`."""
    return Source(location).read(purpose, split)


def read_dataset(
    location: Location, purpose: Purpose = "train", split: str | None = None
) -> Dataset:
    """As `read_data`, where boxes are needed."""
    return _with_boxes(Source(location), purpose, split)


def read_all(
    locations: Sequence[Location], purpose: Purpose = "train", split: str | None = None
) -> Dataset | PatchSet:
    """One source of any kind, or several with boxes. Beside those, plain images are backgrounds."""
    sources = list(map(Source, locations))
    if not sources:
        raise DataError("no data was named")
    if len(sources) == 1:
        return sources[0].read(purpose, split)
    annotated = [source for source in sources if source.is_annotated] or sources
    parts = [_with_boxes(source, purpose, split) for source in annotated]
    labels = [label for part in parts for label in part.labels]
    parts += [read_backgrounds(s.path, s.finder, labels) for s in sources if not s.is_annotated]
    return Dataset.join(parts)


@contextmanager
def opened(data: Data, purpose: Purpose, split: str | None) -> Iterator[Dataset | PatchSet]:
    """Data that is read here has its `skipped` logged at the end: the caller never sees it."""
    if isinstance(data, Dataset | PatchSet):
        yield data
        return
    read = read_all([data] if isinstance(data, str | PathLike) else data, purpose, split)
    try:
        yield read
    finally:
        if read.skipped:
            logging.getLogger("passerby").warning("\n".join(grouped(read.skipped, FEW)))


def _with_boxes(source: Source, purpose: Purpose, split: str | None) -> Dataset:
    data = source.read(purpose, split)
    if isinstance(data, PatchSet):
        raise DataError(f"{source.path} has a folder for each class, but no boxes")
    return data
