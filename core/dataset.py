"""Images with labelled boxes, whatever format they were read from."""

from dataclasses import dataclass, field, replace
from pathlib import Path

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

    def objects(self, class_id: int) -> np.ndarray:
        return self.boxes[(self.classes == class_id) & ~self.ignored]

    def ignore_regions(self, class_id: int) -> np.ndarray:
        return self.boxes[(self.classes == class_id) & self.ignored]


@dataclass(frozen=True, eq=False)
class Dataset:
    scenes: list[Scene]
    labels: tuple[str, ...]
    category_ids: tuple[int, ...]  # what COCO results call each label
    min_height: float | None = None  # shorter objects do not count in an evaluation
    skipped: list[str] = field(default_factory=list)  # what could not be used, and why

    @classmethod
    def join(cls, parts: list["Dataset"]) -> "Dataset":
        """One data set with every part's scenes. Classes are matched by name."""
        if len(parts) == 1:
            return parts[0]
        labels = tuple(dict.fromkeys(label for part in parts for label in part.labels))
        scenes: list[Scene] = []
        for part in parts:
            known = np.array([labels.index(label) for label in part.labels], int)
            # A part that never names a class says nothing about where it is absent.
            unnamed = set(range(len(labels))) - set(known.tolist()) if part.labels else set()
            for scene in part.scenes:
                incomplete = frozenset(unnamed | {int(known[k]) for k in scene.incomplete})
                classes = known[scene.classes]
                scenes.append(
                    replace(scene, id=len(scenes) + 1, classes=classes, incomplete=incomplete)
                )
        skipped = [note for part in parts for note in part.skipped]
        return cls(scenes, labels, tuple(range(1, len(labels) + 1)), skipped=skipped)
