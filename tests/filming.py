"""Drawn footage of a fixed camera, in which rings and crosses come and go."""

import cv2
import numpy as np
from shapes import draw_shape, texture

SIZE = (400, 240)
SCENERY = texture(np.random.default_rng(5), SIZE)
SIDE = 36


def picture(*things):
    """Each thing is (label, centre x, centre y)."""
    image = SCENERY.copy()
    for label, x, y in things:
        width = SIDE * (2 if label == "cross" else 1)
        draw_shape(image, label, (round(x - width / 2), round(y - SIDE / 2), width, SIDE))
    return image


def path(label, *stops):
    """A thing that goes straight between stops (time, x, y), and is absent before and after."""
    times, across, down = np.array(stops, float).T

    def at(time):
        there = times[0] <= time <= times[-1]
        return [(label, np.interp(time, times, across), np.interp(time, times, down))] * int(there)

    return at


def film(paths, seconds, fps=10, weather=None):
    """Pairs of a frame and its time."""
    rng = np.random.default_rng(0)
    for time in np.arange(0, seconds, 1 / fps).tolist():
        image = picture(*(thing for at in paths for thing in at(time)))
        yield (weather(image, time, rng) if weather else image), time


def shifted(image, across, down):
    motion = np.array([[1.0, 0, across], [0, 1, down]])
    return cv2.warpAffine(image, motion, SIZE, borderMode=cv2.BORDER_REFLECT)


def noise(image, _, rng):
    return (image + rng.normal(0, 8, (*image.shape[:2], 1))).clip(0, 255).astype(np.uint8)


def rain(image, _, rng):
    for x, y in rng.integers(0, SIZE, (40, 2)).tolist():
        cv2.line(image, (x, y), (x + 2, y + 12), (190, 190, 190))
    return image


def clock(image, time, _):
    return cv2.putText(image, f"{time:8.1f}", (5, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255,) * 3)


def clouds(image, time, _):
    return cv2.convertScaleAbs(image, alpha=0.85 + 0.15 * np.cos(2 * time))


def night(image, time, _):
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) // 3 * 2 if 3 < time < 6 else image


def shake(image, _, rng):
    return shifted(image, *rng.normal(0, 3, 2))


def pan(image, time, _):
    return shifted(image, 30 * np.sin(time), 0)


WEATHER = noise, rain, clock, clouds, night, shake, pan
