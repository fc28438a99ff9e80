"""Labelled images, whatever format they were read from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np


@dataclass(frozen=True, eq=False)
class Scene:
    """One image. Boxes are rows (centre x, centre y, width, height) of the upright image."""

    path: Path
    id: int | str
    boxes: np.ndarray
    classes: np.ndarray  # indices into the data set's labels
    ignored: np.ndarray  # marks regions that count neither as objects nor as background
    incomplete: frozenset[int] = frozenset()  # classes that have unlabelled objects here
    size: tuple[int, int] = (0, 0)  # width and height, where known
    # (boxes, points, 3): x, y and COCO's visibility. Zeros for a box without any.
    keypoints: np.ndarray | None = None
    source: int = 0  # which of the joined data sets it came from

    def objects(self, class_id: int) -> np.ndarray:
        return self.boxes[(self.classes == class_id) & ~self.ignored]

    def ignore_regions(self, class_id: int) -> np.ndarray:
        return self.boxes[(self.classes == class_id) & self.ignored]


class Origin(NamedTuple):
    """What was read."""

    source: Path
    format: str
    split: str = ""
    other_splits: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Dataset:
    scenes: list[Scene]
    labels: tuple[str, ...]
    category_ids: tuple[int, ...]  # what COCO results call each label
    min_height: float | None = None  # shorter objects do not count in an evaluation
    # What could not be used, each as "where: why" or "where: why: details".
    skipped: list[str] = field(default_factory=list)
    # The width over height that an evaluation gives every box: 0 for boxes as they are, and None
    # where the data does not say.
    aspect: float | None = None
    origins: tuple[Origin, ...] = ()
    checked: bool = False  # whether every image has been opened, and its boxes set upright

    def with_labels(self, labels: Sequence[str]) -> Dataset:
        """Renumbered for `labels`, which include its own. It says nothing about the others."""
        known = np.array([labels.index(label) for label in self.labels], int)
        unnamed = set(range(len(labels))) - set(known.tolist()) if self.labels else set()
        scenes = [
            replace(
                scene,
                classes=known[scene.classes],
                incomplete=frozenset(unnamed | {int(known[k]) for k in scene.incomplete}),
            )
            for scene in self.scenes
        ]
        ids = tuple(range(1, len(labels) + 1))
        return replace(self, scenes=scenes, labels=tuple(labels), category_ids=ids)

    @classmethod
    def join(cls, parts: list[Dataset]) -> Dataset:
        """One data set with every part's scenes. Classes are matched by name."""
        if len(parts) == 1:
            return parts[0]
        labels = tuple(dict.fromkeys(label for part in parts for label in part.labels))
        parts = [part.with_labels(labels) for part in parts]
        scenes = [replace(s, source=k) for k, part in enumerate(parts) for s in part.scenes]
        return replace(
            parts[0],
            scenes=[replace(scene, id=number) for number, scene in enumerate(scenes, 1)],
            skipped=[note for part in parts for note in part.skipped],
            origins=tuple(origin for part in parts for origin in part.origins),
            checked=all(part.checked for part in parts),
        )


@dataclass(frozen=True, eq=False)
class PatchSet:
    """Images that each show one class."""

    paths: list[Path]
    classes: np.ndarray  # indices into `labels`
    labels: tuple[str, ...]
    skipped: list[str] = field(default_factory=list)
    origins: tuple[Origin, ...] = ()
