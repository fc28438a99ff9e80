"""Running a detector over a data set, and saving or reading what it found."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..boxes import Scored, from_xywh
from ..datasets.dataset import Dataset, Scene
from ..datasets.outlines import to_xywh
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
    """Every detection, however unlikely, with its raw score."""
    return by_label(run_detector(detector, scenes, progress, **options), detector.labels, "score")


def run_detector(
    detector: Detector, scenes: Sequence[Scene], progress: Progress = silent, **options: Any
) -> list[Detections]:
    def detect(scene: Scene) -> Detections:
        try:
            return detector.detect(scene.path, min_confidence=0, threads=1, **options)
        except ImageError as error:
            raise ImageError(f"{scene.path}: {error}") from error

    results = []
    for start in range(0, len(scenes), _AT_ONCE):
        progress("Detecting", start, len(scenes))
        results += thread_map(detect, scenes[start : start + _AT_ONCE])
    progress("Detecting", len(scenes), len(scenes))
    return results


def by_label(
    results: Sequence[Detections], labels: Sequence[str], ranking: Literal["score", "confidence"]
) -> Found:
    def scored(result: Detections, class_id: int) -> Scored:
        own = result[result.class_id == class_id]
        return Scored(from_xywh(own.xywh), getattr(own, ranking))

    return {label: [scored(result, k) for result in results] for k, label in enumerate(labels)}


def label_pairs(known: Sequence[str], dataset: Dataset) -> dict[str, str]:
    """A model's name for each of the data's labels. Letter case may differ, and a lone name too."""
    shown = {k for scene in dataset.scenes for k in scene.classes[~scene.ignored].tolist()}
    lower = {label.casefold(): label for label in known}
    pairs = {k: k if k in known else lower.get(k.casefold(), "") for k in dataset.labels}
    pairs = {label: name for label, name in pairs.items() if name}
    if not pairs and len(known) == len(shown) == 1:
        return {dataset.labels[min(shown)]: known[0]}
    if not pairs:
        labels = ", ".join(dataset.labels)
        raise DataError(f"the model finds {', '.join(known)}, but the data has {labels}")
    dataset.skipped.extend(
        f"{dataset.labels[k]}: the model does not know the class"
        for k in sorted(shown)
        if dataset.labels[k] not in pairs
    )
    return pairs


def save_results(path: Path, dataset: Dataset, found: Found) -> None:
    """As a COCO results list."""
    results = []
    for label, per_scene in found.items():
        category = dataset.category_ids[dataset.labels.index(label)]
        for scene, (boxes, scores) in zip(dataset.scenes, per_scene, strict=True):
            xywh = to_xywh(boxes).round(3).tolist()
            results += [
                {"image_id": scene.id, "category_id": category, "bbox": box, "score": score}
                for box, score in zip(xywh, scores.tolist(), strict=True)
            ]
    write_atomically(path, json.dumps(results).encode())


def from_results(dataset: Dataset, results: Sequence[Any]) -> Found:
    """From the entries of a COCO results list. Unknown categories are left out, as COCO does."""
    rows, images = defaultdict(list), {scene.id for scene in dataset.scenes}
    only = dataset.category_ids[0] if len(dataset.labels) == 1 else None
    for result in results:
        category = only if result.category_id is None else result.category_id
        if result.image_id not in images:
            raise DataError(f"a detection names the image {result.image_id}, which the data lacks")
        rows[category, result.image_id].append((*result.bbox, result.score))
    named = {category for category, _ in rows}
    unknown = sorted(map(str, named - set(dataset.category_ids)))
    if named and len(unknown) == len(named):
        raise DataError(f"the detections name only categories that the data lacks: {unknown[0]}")
    dataset.skipped.extend(
        f"category {k}: detections of a class that the data lacks" for k in unknown
    )

    def scored(category: int, scene: Scene) -> Scored:
        table = np.array(rows[category, scene.id], float).reshape(-1, 5)
        return Scored(from_xywh(table[:, :4]), table[:, 4])

    return {
        label: [scored(category, scene) for scene in dataset.scenes]
        for label, category in zip(dataset.labels, dataset.category_ids, strict=True)
    }
