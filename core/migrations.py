"""Bringing the contents of a model file from each released format to the next."""

from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]

_CAMERA_PIXELS = 1920 * 1088  # format 1 scanned no more by default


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


MIGRATIONS: dict[int, Callable[[Fields], Fields]] = {1: _from_1}
