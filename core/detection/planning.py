"""From a user's options to what each class searches for, within the work limit."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..errors import OptionError
from .class_detector import ClassDetector, Search
from .options import DetectOptions

MAX_SCANNED_MEGAPIXELS = 64.0
MAX_ENLARGEMENT = 8
_MAX_EXHAUSTIVE_PIXELS = 2_500_000


class Plan(NamedTuple):
    searches: dict[int, Search]  # by class
    notice: str | None

    @property
    def finest(self) -> float:
        return min(search.scales.finest for search in self.searches.values())

    @property
    def min_height(self) -> float:
        return min(search.min_height for search in self.searches.values())


def plan(
    classes: Sequence[ClassDetector],
    asked: DetectOptions,
    size: tuple[float, float],
    megapixels: float = MAX_SCANNED_MEGAPIXELS,
) -> Plan:
    """The limit counts the pixels of a region of `size` at the finest scale of its scan."""
    _check_names("labels", asked.labels, [detector.label for detector in classes])
    chosen = {k: c for k, c in enumerate(classes) if not asked.labels or c.label in asked.labels}
    _check_names("views", asked.views, [view.name for c in chosen.values() for view in c.views])
    searches, notice, most = {}, None, asked.max_height or math.inf
    for class_id, detector in chosen.items():
        height = asked.min_height or min(detector.min_height, most)
        least_zoom = math.sqrt(size[0] * size[1] / _limit(detector, asked.exhaustive, megapixels))
        affordable = math.ceil(detector.height_at(max(least_zoom, 1 / MAX_ENLARGEMENT)))
        if height < affordable:
            if asked.min_height or asked.exhaustive or affordable > most:
                raise OptionError(
                    f"min_height {height:g} asks for too much work on {size[0]:g}x{size[1]:g} "
                    f"pixels: use at least {affordable}, or a smaller roi"
                )
            height, notice = affordable, f"the work limit raised min_height to {affordable}"
        searches[class_id] = detector.search(height, most, asked.views, asked.nms_threshold)
    return Plan(searches, notice)


def _limit(detector: ClassDetector, exhaustive: bool, megapixels: float) -> float:
    if not exhaustive:
        return megapixels * 1e6
    scorers = (view.scorer for view in detector.views if view.scorer)
    own = (scorer.most_exhaustive_pixels for scorer in scorers)
    return min(megapixels * 1e6, _MAX_EXHAUSTIVE_PIXELS, *own)


def _check_names(option: str, names: Collection[str] | None, known: Sequence[str]) -> None:
    for name in names or ():
        if name not in known:
            raise OptionError(
                f"{option}: the model has {', '.join(dict.fromkeys(known))}, not {name!r}"
            )
