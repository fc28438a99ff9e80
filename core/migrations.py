"""Bringing the contents of a model file from each released format to the next."""

from collections.abc import Callable
from typing import Any

import numpy as np

Fields = dict[str, Any]

_CAMERA_PIXELS = 1920 * 1088  # format 1 scanned no more by default
_MOST_CLASSES = 100_000  # of a forest in format 2


def _from_1(model: Fields) -> Fields:
    """A finder becomes a class detector with one view."""
    if model["kind"] != "detector":
        return model
    model["classes"] = [_class_detector(finder) for finder in model.pop("finders")]
    return model


def _class_detector(view: Fields) -> Fields:
    cascade = view["proposer"]["cascade"]
    cascade["gate_threshold"] = cascade.pop("gate_floor")
    cascade["rejection_thresholds"] = cascade.pop("floors")
    cascade["gate_lead"] = 1e9
    view["name"] = "whole"
    view["extra_candidates"] = view.pop("doubtful_candidates")
    view["shortlist_overlap"] = view["nms_threshold"] if view.pop("suppress_first") else 1
    view["context"] = view.pop("company")
    return {
        "label": view.pop("label"),
        "min_height": view["min_height"],
        "scales_per_octave": view["proposer"].pop("scales_per_octave"),
        "calibration": view["calibration"],
        "calibrated_pixels": max(view.pop("trained_pixels"), _CAMERA_PIXELS),
        "views": [view],
    }


def _from_2(model: Fields) -> Fields:
    """A forest's leaf named a class. Now it names a ballot, which gives that class everything.

    SST was not normalised.
    """
    if model["kind"] == "detector":
        scorers = [view["scorer"] for each in model["classes"] for view in each["views"]]
        forests = [scorer["forest"] for scorer in scorers if scorer and "forest" in scorer]
    else:
        for tensor in model["method"].get("tensors", ()):
            tensor["normalise"] = "none"
        scorer = model["method"].get("scorer", {})
        forests = [scorer] if scorer.get("kind") == "forest" else []
    for forest in forests:
        count = min(forest["outputs"], _MOST_CLASSES)
        forest["ballots"] = np.arange(count + 1, dtype=np.uint32)
        forest["classes"] = np.arange(count, dtype=np.uint32)
        forest["shares"] = np.full(count, 255, np.uint8)
    return model


MIGRATIONS: dict[int, Callable[[Fields], Fields]] = {1: _from_1, 2: _from_2}
