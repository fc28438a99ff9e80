"""What the readers share: checking boxes and noting what is left out."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..boxes import from_xywh
from .dataset import Dataset, Scene


class Labelled(NamedTuple):
    label: str
    xywh: Sequence[float]
    ignored: bool = False
    keypoints: Sequence[float] = ()  # x, y and visibility of each in turn


class DatasetBuilder:
    def __init__(self, labels: Iterable[str] = ()) -> None:
        self.labels = {label: k for k, label in enumerate(dict.fromkeys(labels))}
        self.scenes: list[Scene] = []
        self.skipped: list[str] = []

    def skip(self, where: object, why: str) -> None:
        self.skipped.append(f"{where}: {why}")

    def add(
        self,
        path: Path,
        boxes: Iterable[Labelled],
        *,
        image_id: int | str | None = None,
        incomplete: Iterable[str] = (),
        size: tuple[int, int] = (0, 0),
    ) -> None:
        usable = []
        for box in boxes:
            if not box.label:
                self.skip(path, f"a box has no label: {list(box.xywh)}")
            elif all(map(math.isfinite, box.xywh)) and min(box.xywh[2:]) > 0:
                usable.append(box)
            else:
                self.skip(path, f"a '{box.label}' box has no area: {list(box.xywh)}")
        self.scenes.append(
            Scene(
                path,
                len(self.scenes) + 1 if image_id is None else image_id,
                from_xywh(np.array([box.xywh for box in usable], float).reshape(-1, 4)),
                np.array([self._class_id(box.label) for box in usable], int),
                np.array([box.ignored for box in usable], bool),
                frozenset(map(self._class_id, incomplete)),
                size,
                _keypoints(usable),
            )
        )

    def build(
        self,
        ids: dict[str, int] | None = None,
        min_height: float | None = None,
        *,
        sort_labels: bool = False,
    ) -> Dataset:
        """Sorting gives the splits of a set that does not number its classes the same numbers."""
        category_ids = tuple(ids[label] if ids else k + 1 for label, k in self.labels.items())
        dataset = Dataset(self.scenes, tuple(self.labels), category_ids, min_height, self.skipped)
        return dataset.with_labels(sorted(self.labels)) if sort_labels else dataset

    def _class_id(self, label: str) -> int:
        return self.labels.setdefault(label, len(self.labels))


def _keypoints(boxes: list[Labelled]) -> np.ndarray | None:
    points = max((len(box.keypoints) // 3 for box in boxes), default=0)
    if not points:
        return None
    table = np.zeros((len(boxes), points * 3))
    for row, box in zip(table, boxes, strict=True):
        if len(box.keypoints) % 3 == 0:
            row[: len(box.keypoints)] = box.keypoints
    return table.reshape(len(boxes), points, 3)
