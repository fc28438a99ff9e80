"""Running a detector over a data set, and saving or reading what it found."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..boxes import Scored, from_xywh, to_xyxy
from ..datasets.dataset import Dataset, Scene
from ..detection.detector import Detector
from ..detection.results import Detections
from ..errors import DataError, ImageError
from ..files import write_atomically
from ..progress import Progress, silent
from ..threads import thread_map

Found = dict[str, list[Scored]]  # for each label, what each scene holds

_AT_ONCE = 16


def detect_scenes(
    detector: Detector, scenes: Sequence[Scene], progress: Progress = silent, **options: Any
) -> Found:
    """Every detection, however unlikely."""

    def detect(scene: Scene) -> Detections:
        try:
            return detector.detect(scene.path, min_confidence=0, threads=1, **options)
        except ImageError as error:
            raise ImageError(f"{scene.path}: {error}") from error

    found: Found = {label: [] for label in detector.labels}
    for start in range(0, len(scenes), _AT_ONCE):
        progress("Detecting", start, len(scenes))
        for result in thread_map(detect, scenes[start : start + _AT_ONCE]):
            for class_id, label in enumerate(detector.labels):
                own = result[result.class_id == class_id]
                found[label].append(Scored(from_xywh(own.xywh), own.score))
    progress("Detecting", len(scenes), len(scenes))
    return found


def for_labels(found: Found, labels: Sequence[str]) -> Found:
    """`found` under a data set's own labels. Letter case may differ, and a lone name too."""
    if len(found) == len(labels) == 1:
        return {labels[0]: next(iter(found.values()))}
    known = {label.casefold(): label for label in found}
    pairs = {label: label if label in found else known.get(label.casefold()) for label in labels}
    if not any(pairs.values()):
        raise DataError(f"the model finds {', '.join(found)}, but the data has {', '.join(labels)}")
    return {label: found[name] for label, name in pairs.items() if name}


def save_results(path: Path, dataset: Dataset, found: Found) -> None:
    """As a COCO results list."""
    results = []
    for label, per_scene in found.items():
        category = dataset.category_ids[dataset.labels.index(label)]
        for scene, (boxes, scores) in zip(dataset.scenes, per_scene, strict=True):
            xywh = np.hstack([to_xyxy(boxes)[:, :2], boxes[:, 2:]]).round(3).tolist()
            results += [
                {"image_id": scene.id, "category_id": category, "bbox": box, "score": score}
                for box, score in zip(xywh, scores.tolist(), strict=True)
            ]
    write_atomically(path, json.dumps(results).encode())


def from_results(dataset: Dataset, results: Sequence[Any]) -> Found:
    """From the entries of a COCO results list."""
    rows, images = defaultdict(list), {scene.id for scene in dataset.scenes}
    only = dataset.category_ids[0] if len(dataset.labels) == 1 else None
    for result in results:
        category = only if result.category_id is None else result.category_id
        if result.image_id not in images:
            raise DataError(f"a detection names the image {result.image_id}, which the data lacks")
        if category not in dataset.category_ids:
            raise DataError(f"a detection names the category {category}, which the data lacks")
        rows[category, result.image_id].append((*result.bbox, result.score))

    def scored(category: int, scene: Scene) -> Scored:
        table = np.array(rows[category, scene.id], float).reshape(-1, 5)
        return Scored(from_xywh(table[:, :4]), table[:, 4])

    return {
        label: [scored(category, scene) for scene in dataset.scenes]
        for label, category in zip(dataset.labels, dataset.category_ids, strict=True)
    }
