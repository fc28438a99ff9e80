"""Preparing a camera's kernels."""

import numpy as np

from ..detection.detector import Detector
from .kalman import table
from .matching import colours_of, match, overlaps
from .motion import Motion
from .pixels import open_pixels
from .track import WHOLE, Look, Observation, Track


def warm_up(detector: Detector) -> None:
    detector.warm_up()
    frame, box = np.zeros((64, 64, 3), np.uint8), (32.0, 32.0, 16.0, 32.0)
    boxes = table([box])
    colours = colours_of(detector.pyramid(frame, 1).levels, boxes)
    with open_pixels(frame, "rgb") as pixels:
        look = Look(pixels, Motion(pixels, 32), 0, 0)
        look.motion.update(pixels, 0.1)
        track = Track(0, Observation(box, colours[0], 0, 0, WHOLE), look)
        track.rests(look)
    look.motion.like_scenery(boxes)
    match([track], [box], boxes, colours)
    overlaps(boxes, boxes)
