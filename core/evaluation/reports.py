"""The figures of an evaluation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..datasets.dataset import Dataset
from ..errors import DataError
from .detection import (
    COCO_IOUS,
    Curve,
    Protocol,
    Truth,
    average_precision,
    miss_rate_curve,
)
from .running import Found


def detection_report(dataset: Dataset, found: Found) -> tuple[dict[str, Any], dict[str, Curve]]:
    """Miss rates in percent and average precisions, by class and on average, and the curves."""
    classes, curves = {}, {}
    for label, per_scene in found.items():
        truths = [Truth.of(scene, dataset.labels.index(label)) for scene in dataset.scenes]
        curve = miss_rate_curve(truths, per_scene, Protocol.for_label(label, dataset.min_height))
        if not curve.objects:
            continue
        precisions = [average_precision(truths, per_scene, iou) for iou in COCO_IOUS]
        curves[label] = curve
        classes[label] = {
            "log_average_miss_rate": 100 * curve.log_average_miss_rate,
            "miss_at_0.1_fppi": 100 * float(curve.miss_rate_at(0.1)),
            "miss_at_1_fppi": 100 * float(curve.miss_rate_at(1)),
            "average_precision_50": precisions[0],
            "average_precision": float(np.mean(precisions)),
        }
    if not classes:
        raise DataError("the data has no objects that count")
    rows = list(classes.values())
    means = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
    report = {
        "images": len(dataset.scenes),
        **_rounded(means),
        "classes": {
            k: {"objects": curves[k].objects, **_rounded(row)} for k, row in classes.items()
        },
    }
    return report, curves


def _rounded(figures: dict[str, float]) -> dict[str, float]:
    return {name: round(value, 2 if "miss" in name else 4) for name, value in figures.items()}


@dataclass(frozen=True, eq=False)
class Classified:
    labels: tuple[str, ...]
    classes: np.ndarray  # the truth
    probabilities: np.ndarray  # (patches, labels)

    @property
    def confusion(self) -> np.ndarray:
        """Counts: a row for each true class, a column for each answer."""
        counts = np.zeros((len(self.labels),) * 2, int)
        np.add.at(counts, (self.classes, self.probabilities.argmax(axis=1)), 1)
        return counts

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / len(self.classes))

    @property
    def positive(self) -> int:
        """Of two classes, the one that a DET curve looks for: not the background."""
        return int(not self.labels[1].casefold().startswith(("background", "neg", "no", "other")))

    def det_curve(self) -> Curve:
        """Its `false_per_image` is false positives per window."""
        scores, hits = self.probabilities[:, self.positive], self.classes == self.positive
        order = np.lexsort((hits, -scores))
        return Curve(scores[order], hits[order], int(hits.sum()), int((~hits).sum()))

    def report(self) -> dict[str, Any]:
        classes = {
            label: {"images": int(row.sum()), "accuracy": round(float(row[k] / row.sum()), 4)}
            for k, (label, row) in enumerate(zip(self.labels, self.confusion, strict=True))
            if row.any()
        }
        return {
            "images": len(self.classes),
            "accuracy": round(self.accuracy, 4),
            "classes": classes,
        }
