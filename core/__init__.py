"""Passerby finds people in images on a plain CPU.

import passerby

found = passerby.load("person").detect("photo.jpg")
"""

from .classification.classifier import Classification, Classifier
from .detection.detector import Detector
from .detection.results import Detections
from .errors import DataError, ImageError, ModelError, OptionError, PasserbyError
from .loading import bundled_models, load

__all__ = [
    "Classification",
    "Classifier",
    "DataError",
    "Detections",
    "Detector",
    "ImageError",
    "ModelError",
    "OptionError",
    "PasserbyError",
    "bundled_models",
    "load",
]
