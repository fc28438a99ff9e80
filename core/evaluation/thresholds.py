"""Precision and recall at a confidence, the best confidence, and how uncertain a share is."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .detection import Curve

_Z = 1.959964  # for 95%


def interval(measured: float, examples: float) -> list[float]:
    """Wilson's 95% interval for a share that was measured on so many examples."""
    slack = _Z**2 / examples
    spread = math.sqrt(slack * max(measured * (1 - measured), 0) + slack**2 / 4)
    return [round(abs(measured + slack / 2 + side * spread) / (1 + slack), 4) for side in (-1, 1)]


def share(name: str, part: int, whole: int) -> dict[str, Any]:
    """A report's entries for a share and its interval, which are None without any example."""
    if not whole:
        return {name: None, f"{name}_interval": None}
    measured = int(part) / int(whole)
    return {name: round(measured, 4), f"{name}_interval": interval(measured, int(whole))}


def at_threshold(curves: Sequence[Curve], threshold: float) -> dict[str, Any]:
    """What all these classes give together, with `threshold` as `min_confidence`."""
    hits = np.concatenate([curve.hits[curve.scores >= threshold] for curve in curves])
    return {
        "min_confidence": threshold,
        **share("precision", hits.sum(), len(hits)),
        **share("recall", hits.sum(), sum(curve.objects for curve in curves)),
    }


def best_threshold(curves: Sequence[Curve]) -> float | None:
    """The one with the highest F1, between the last score that it keeps and the next."""
    scores, rank = np.unique(-np.concatenate([c.scores for c in curves]), return_inverse=True)
    hits = np.concatenate([curve.hits for curve in curves])
    if not hits.any():
        return None
    shown, found = np.bincount(rank).cumsum(), np.bincount(rank, hits).cumsum()
    best = (found / (shown + sum(curve.objects for curve in curves))).argmax()
    kept = -float(scores[best])
    dropped = -float(scores[best + 1]) if best + 1 < len(scores) else min(0, 2 * kept)
    middles = (round((kept + dropped) / 2, digits) for digits in range(2, 17))
    return next((middle for middle in middles if dropped < middle <= kept), kept)
