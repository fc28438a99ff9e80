"""Annotation formats."""

from passerby.training.readers.coco import read_coco as read_dataset

__all__ = ["read_dataset"]
