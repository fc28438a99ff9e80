"""Passerby finds people in images on a plain CPU.

import passerby

found = passerby.load("person").detect("photo.jpg")
"""

from passerby.classification.classifier import Classification, Classifier
from passerby.detection.detector import Detector
from passerby.detection.results import Detections
from passerby.errors import DataError, ImageError, ModelError, OptionError, PasserbyError
from passerby.loading import bundled_models, load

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
