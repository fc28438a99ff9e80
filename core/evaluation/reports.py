"""The figures of an evaluation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..datasets.dataset import Dataset
from ..detection.options import DEFAULT_MIN_CONFIDENCE
from ..errors import DataError
from .detection import (
    COCO_IOUS,
    Curve,
    Protocol,
    ProtocolName,
    Truth,
    average_precision,
    miss_rate_curve,
)
from .running import Found
from .thresholds import at_threshold, best_threshold, interval, share

_MISS_RATES = ("log_average_miss_rate", "miss_at_0.1_fppi", "miss_at_1_fppi")
_AVERAGED = (*_MISS_RATES, "average_precision_50", "average_precision")


def detection_report(
    dataset: Dataset, found: Found, protocol: ProtocolName | None = None
) -> tuple[dict[str, Any], dict[str, Curve]]:
    """The figures of docs/evaluation.md, by class and overall, and each class's curve."""
    # COCO ranks equal scores by their images' ids.
    ids = [(isinstance(scene.id, str), scene.id) for scene in dataset.scenes]
    order = sorted(range(len(ids)), key=ids.__getitem__)
    classes: dict[str, dict[str, Any]] = {}
    curves, sizes = {}, []
    for label, per_scene in found.items():
        truths = [Truth.of(dataset.scenes[k], dataset.labels.index(label)) for k in order]
        if not (size := sum(len(truth.objects) for truth in truths)):
            continue
        scored, rules = [per_scene[k] for k in order], Protocol.for_class(dataset, label, protocol)
        curve = miss_rate_curve(truths, scored, rules)
        precisions = [average_precision(truths, scored, iou) for iou in COCO_IOUS]
        classes[label] = {
            "objects": curve.objects,
            **_miss_rates(curve),
            "average_precision_50": precisions[0],
            "average_precision": float(np.mean(precisions)),
            "average_precision_50_interval": interval(precisions[0], size),
            **_operating_points([curve]),
            "protocol": {"aspect": rules.aspect, "min_height": rules.min_height},
        }
        curves[label] = curve
        sizes.append(size)
    if not classes:
        raise DataError("the data has no objects that count")
    means = {name: _mean([row[name] for row in classes.values()]) for name in _AVERAGED}
    # A mean over classes is as uncertain as its rare classes make it.
    effective_size = len(sizes) ** 2 / sum(1 / size for size in sizes)
    report = {
        "images": len(dataset.scenes),
        **means,
        "average_precision_50_interval": interval(means["average_precision_50"], effective_size),
        **_operating_points(list(curves.values())),
        "classes": {label: _rounded(row) for label, row in classes.items()},
    }
    return _rounded(report), {label: curve for label, curve in curves.items() if curve.objects}


def _miss_rates(curve: Curve) -> dict[str, float | None]:
    if not curve.objects:
        return dict.fromkeys(_MISS_RATES)
    rates = curve.log_average_miss_rate, *curve.miss_rate_at(np.array([0.1, 1]))
    return {name: 100 * float(rate) for name, rate in zip(_MISS_RATES, rates, strict=True)}


def _operating_points(curves: list[Curve]) -> dict[str, Any]:
    best = best_threshold(curves)
    return {
        "at_default": at_threshold(curves, DEFAULT_MIN_CONFIDENCE),
        "suggested": None if best is None else at_threshold(curves, best),
    }


def _mean(figures: list[float | None]) -> Any:
    known = [figure for figure in figures if figure is not None]
    return float(np.mean(known)) if known else None


def _rounded(figures: dict[str, Any]) -> dict[str, Any]:
    return {
        name: round(value, 2 if "miss" in name else 4) if isinstance(value, float) else value
        for name, value in figures.items()
    }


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
        def figures(right: int, images: int) -> dict[str, Any]:
            return {"images": int(images), **share("accuracy", right, images)}

        counts = self.confusion
        rows = enumerate(zip(self.labels, counts, strict=True))
        classes = {label: figures(row[k], row.sum()) for k, (label, row) in rows if row.any()}
        return figures(counts.trace(), counts.sum()) | {"classes": classes}
