"""Salt-and-pepper noise, which labelling tools add to exports and failing sensors to frames."""

import cv2
import numpy as np

_RING = np.array([(1, 1, 1), (1, 0, 1), (1, 1, 1)], np.uint8)
_STANDS_OUT = 40  # grey levels, from all eight neighbours
_STRAYS = 20  # grey levels, from their median


def speckled_share(image: np.ndarray) -> float:
    """Of the pixels, those that are far brighter or darker than every neighbour."""
    grey = cv2.extractChannel(image, 1)
    salt = cv2.subtract(grey, cv2.dilate(grey, _RING))
    pepper = cv2.subtract(cv2.erode(grey, _RING), grey)
    return float(np.mean(cv2.max(salt, pepper) > _STANDS_OUT))


def despeckled(image: np.ndarray) -> np.ndarray:
    """A switching median filter: only the pixels that stray are replaced, so detail stays sharp."""
    median = cv2.medianBlur(image, 3)
    strays = cv2.extractChannel(cv2.absdiff(image, median), 1) > _STRAYS
    return cv2.copyTo(median, strays.view(np.uint8), image.copy())
