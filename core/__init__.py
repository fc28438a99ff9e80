"""Passerby finds people in images on a plain CPU.

import passerby

found = passerby.load("person").detect("photo.jpg")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .classification.classifier import Classification, Classifier
from .detection.detector import Detector
from .detection.results import Detections
from .errors import DataError, ImageError, ModelError, OptionError, PasserbyError
from .loading import bundled_models, load

if TYPE_CHECKING:
    from .evaluation.entry import evaluate
    from .tracking.camera import Camera
    from .tracking.events import Event
    from .training.entry import train

# Imported on first use, so that detecting and serving never load the trainer or its libraries.
_ON_DEMAND = {
    "Camera": ".tracking.camera",
    "Event": ".tracking.events",
    "evaluate": ".evaluation.entry",
    "train": ".training.entry",
}

__all__ = [
    "Camera",
    "Classification",
    "Classifier",
    "DataError",
    "Detections",
    "Detector",
    "Event",
    "ImageError",
    "ModelError",
    "OptionError",
    "PasserbyError",
    "bundled_models",
    "evaluate",
    "load",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_ON_DEMAND[name], __name__), name)
