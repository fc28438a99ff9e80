"""Miss rate against false positives (Dollar et al., PAMI 2012), and COCO's average precision."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..boxes import Scored, coverage, ious, with_aspect
from ..datasets.dataset import Dataset, Scene

HIT, FALSE_ALARM, IGNORED = 1, 0, -1
FPPI_POINTS = np.logspace(-2, 0, 9)
COCO_IOUS = np.linspace(0.5, 0.95, 10)
COCO_RECALLS = np.linspace(0, 1, 101)
COCO_MAX_DETECTIONS = 100
_HEIGHT_SLACK = 1.25
_WIDEST_WALKER = 2 / 3  # of nine in ten; seated and cut-off people are wider

ProtocolName = Literal["caltech", "plain"]


class Protocol(NamedTuple):
    """What counts towards the miss rate."""

    aspect: float | None = None  # give every box this width over height
    min_height: float = 0

    @classmethod
    def for_label(cls, label: str, min_height: float | None = None) -> Protocol:
        """The pedestrian benchmarks' rules for people, and plain boxes for all else."""
        usual = cls(0.41, 50) if label.casefold() in ("person", "pedestrian") else cls()
        return usual if min_height is None else usual._replace(min_height=min_height)

    @classmethod
    def for_class(cls, dataset: Dataset, label: str, name: ProtocolName | None = None) -> Protocol:
        """The one called `name`, else the data's own, else Caltech's for upright people alone."""
        stated = cls(dataset.aspect or None, dataset.min_height or 0)
        if name:
            return cls.for_label("person" if name == "caltech" else "", dataset.min_height)
        if dataset.aspect is not None:
            return stated
        boxes = np.concatenate([s.objects(dataset.labels.index(label)) for s in dataset.scenes])
        upright = len(boxes) and np.quantile(boxes[:, 2] / boxes[:, 3], 0.9) <= _WIDEST_WALKER
        return cls.for_label(label, dataset.min_height) if upright else stated

    def apply(self, truth: Truth, found: Scored) -> tuple[Truth, Scored]:
        """What counts in one image, as it is compared. The detections are best first."""

        def standard(boxes: np.ndarray) -> np.ndarray:
            return with_aspect(boxes, self.aspect) if self.aspect else boxes

        objects, regions, complete = truth
        tall = objects[:, 3] >= self.min_height
        kept = found.take(found.boxes[:, 3] >= self.min_height / _HEIGHT_SLACK).best_first()
        counted = Truth(standard(objects[tall]), np.vstack([regions, objects[~tall]]), complete)
        return counted, Scored(standard(kept.boxes), kept.scores)


class Truth(NamedTuple):
    """One class in one image."""

    objects: np.ndarray
    regions: np.ndarray  # where detections are ignored
    complete: bool = True  # otherwise nothing is a false alarm

    @classmethod
    def of(cls, scene: Scene, class_id: int) -> Truth:
        complete = class_id not in scene.incomplete
        return cls(scene.objects(class_id), scene.ignore_regions(class_id), complete)


@dataclass(frozen=True, eq=False)
class Curve:
    """Every detection that counts, best first."""

    scores: np.ndarray
    hits: np.ndarray
    objects: int
    images: int

    @property
    def false_per_image(self) -> np.ndarray:
        return np.r_[0, np.cumsum(~self.hits) / self.images]

    @property
    def miss_rate(self) -> np.ndarray:
        return np.r_[1, 1 - np.cumsum(self.hits) / self.objects]

    def miss_rate_at(self, false_per_image: np.ndarray | float) -> np.ndarray:
        return self.miss_rate[np.searchsorted(self.false_per_image, false_per_image, "right") - 1]

    @property
    def log_average_miss_rate(self) -> float:
        return float(np.exp(np.log(np.maximum(self.miss_rate_at(FPPI_POINTS), 1e-10)).mean()))


def match(boxes: np.ndarray, truth: Truth, iou: float = 0.5) -> np.ndarray:
    """HIT, FALSE_ALARM or IGNORED for boxes ordered best first. An object is found once."""
    excused = (coverage(boxes, truth.regions) >= iou).any(axis=1) | (not truth.complete)
    outcomes = np.where(excused, IGNORED, FALSE_ALARM)
    outcomes[pairs(boxes, truth.objects, iou)[0]] = HIT
    return outcomes


def pairs(boxes: np.ndarray, objects: np.ndarray, iou: float = 0.5) -> tuple[list[int], list[int]]:
    """The rows of the boxes, ordered best first, that find an object, and the rows of those."""
    overlaps, finding, found = ious(boxes, objects), [], []
    for row in np.flatnonzero((overlaps >= iou).any(axis=1)):
        best = len(objects) - 1 - overlaps[row, ::-1].argmax()  # of equals the last, as in COCO
        if overlaps[row, best] >= iou:
            overlaps[:, best] = 0
            finding.append(int(row))
            found.append(int(best))
    return finding, found


def miss_rate_curve(truths: Sequence[Truth], found: Sequence[Scored], protocol: Protocol) -> Curve:
    scores, outcomes, total = [], [], 0
    for truth, kept in map(protocol.apply, truths, found, strict=True):
        scores.append(kept.scores)
        outcomes.append(match(kept.boxes, truth))
        total += len(truth.objects)
    score, outcome = np.concatenate(scores), np.concatenate(outcomes)
    order = np.lexsort((outcome, -score))  # false alarms first, so tied scores gain nothing
    order = order[outcome[order] != IGNORED]
    return Curve(score[order], outcome[order] == HIT, total, len(truths))


def average_precision(truths: Sequence[Truth], found: Sequence[Scored], iou: float) -> float:
    """COCO's: boxes as they are, the best 100 an image, 101 points of recall."""
    kept = [scored.best_first().take(slice(COCO_MAX_DETECTIONS)) for scored in found]
    outcomes = np.concatenate([match(k.boxes, t, iou) for k, t in zip(kept, truths, strict=True)])
    outcomes = outcomes[np.argsort(-Scored.join(kept).scores, kind="stable")]
    hits = np.cumsum(outcomes[outcomes != IGNORED] == HIT)
    precision = np.r_[hits / np.arange(1, len(hits) + 1), 0]
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    recall = hits / sum(len(truth.objects) for truth in truths)
    return float(envelope[np.searchsorted(recall, COCO_RECALLS)].mean())


def calibration_error(confidences: np.ndarray, hits: np.ndarray, least: float = 0.1) -> float:
    """Expected calibration error in bins a tenth wide, over confidences above `least`."""
    above = confidences > least
    bins = np.minimum(confidences[above] * 10, 9).astype(int)
    gaps = np.bincount(bins, confidences[above] - hits[above])
    return float(np.abs(gaps).sum() / max(above.sum(), 1))
