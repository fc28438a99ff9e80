"""What the readers share: checking boxes and noting what is left out."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..boxes import from_xywh
from .dataset import Dataset, Scene

EVERY_CLASS = "__ignore__"  # the label of a region that all classes ignore, as in Labelme
UNNAMED = "object"  # where a tool lets boxes go without a label


class Labelled(NamedTuple):
    label: str
    xywh: Sequence[float]
    ignored: bool = False
    keypoints: Sequence[float] = ()  # x, y and visibility of each in turn


class _Image(NamedTuple):
    path: Path
    id: int | str
    boxes: list[Labelled]
    incomplete: frozenset[int]
    size: tuple[int, int]


class DatasetBuilder:
    def __init__(self, labels: Iterable[str] = ()) -> None:
        self.labels = {label: k for k, label in enumerate(dict.fromkeys(labels))}
        self.images: list[_Image] = []
        self.skipped: list[str] = []

    def skip(self, where: object, why: str, detail: object = "") -> None:
        self.skipped.append(f"{where}: {why}: {detail}".removesuffix(": "))

    def add(
        self,
        path: Path,
        boxes: Iterable[Labelled],
        *,
        image_id: int | str | None = None,
        incomplete: Iterable[str] = (),
        size: tuple[float | None, float | None] = (0, 0),
    ) -> None:
        """A box without `xywh` is an object that has none, so its image gives no background."""
        usable, unboxed = [], list(incomplete)
        for box in boxes:
            readable = len(box.xywh) == 4 and all(map(math.isfinite, box.xywh))
            if not box.label:
                self.skip(path, "a box has no label", list(box.xywh) or "")
                usable += [box._replace(label=EVERY_CLASS)] * (readable and min(box.xywh[2:]) > 0)
            elif not readable:
                self.skip(path, "an object has no readable box or outline", box.label)
                unboxed.append(box.label)
            elif min(box.xywh[2:]) > 0:
                usable.append(box)
            else:
                self.skip(path, "a box has no area", f"{box.label} at {list(box.xywh)}")
        self._class_ids(box.label for box in usable)
        image_id = len(self.images) + 1 if image_id is None else image_id
        stated = round(size[0] or 0), round(size[1] or 0)
        self.images.append(_Image(path, image_id, usable, self._class_ids(unboxed), stated))

    def build(self, ids: dict[str, int] | None = None, *, sort_labels: bool = False) -> Dataset:
        """Sorting gives the splits of a set that does not number its classes the same numbers."""
        category_ids = tuple(ids[label] if ids else k + 1 for label, k in self.labels.items())
        scenes = list(map(self._scene, self.images))
        dataset = Dataset(scenes, tuple(self.labels), category_ids, skipped=self.skipped)
        return dataset.with_labels(sorted(self.labels)) if sort_labels else dataset

    def _class_ids(self, labels: Iterable[str]) -> frozenset[int]:
        own = (label for label in labels if label != EVERY_CLASS)
        return frozenset(self.labels.setdefault(label, len(self.labels)) for label in own)

    def _scene(self, image: _Image) -> Scene:
        boxes = [box for box in image.boxes if box.label in self.labels]
        regions = [box.xywh for box in image.boxes if box.label not in self.labels]
        boxes += [Labelled(label, xywh, True) for xywh in regions for label in self.labels]
        return Scene(
            image.path,
            image.id,
            from_xywh(np.array([box.xywh for box in boxes], float).reshape(-1, 4)),
            np.array([self.labels[box.label] for box in boxes], int),
            np.array([box.ignored for box in boxes], bool),
            image.incomplete,
            image.size,
            _keypoints(boxes),
        )


def _keypoints(boxes: list[Labelled]) -> np.ndarray | None:
    points = max((len(box.keypoints) // 3 for box in boxes), default=0)
    if not points:
        return None
    table = np.zeros((len(boxes), points * 3))
    for row, box in zip(table, boxes, strict=True):
        if len(box.keypoints) % 3 == 0:
            row[: len(box.keypoints)] = box.keypoints
    return table.reshape(len(boxes), points, 3)
