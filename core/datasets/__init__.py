"""Annotation formats: COCO, Pascal VOC, YOLO and a folder for each class."""

from .layouts import read_data, read_dataset

__all__ = ["read_data", "read_dataset"]
