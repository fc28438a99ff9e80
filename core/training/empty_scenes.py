"""Scenes without an object, drawn for data that has too few of its own.

They are dead leaves (Lee, Mumford and Huang, IJCV 2001): shapes of every size that hide each other,
which gives the edges and corners of photographs. Most are cut from the data's own backgrounds.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..boxes import areas, from_xyxy, intersections, to_xyxy
from ..evaluation.detection import Truth
from ..images import open_image
from ..threads import thread_map
from .augmentation import recolouring
from .sampling import Source

_SIZE = np.array([480, 360])
_MOST_SOURCES = 120
_TRIES = 300  # of rectangles, for one that misses every object
_LEAST_PIECE = 12  # pixels a side
_MOST_LEAVES = 250
_RADII = (8, 200)
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_NO_BOXES = np.empty((0, 4))


def draw_empty_scenes(
    sources: Sequence[Source], count: int, folder: Path, rng: np.random.Generator
) -> list[Source]:
    """Write `count` images into a new `folder`, with textures from around the sources' objects."""
    folder.mkdir(parents=True)
    complete = [source for source in sources if source.truth.complete]
    some = complete[:: len(complete) // _MOST_SOURCES + 1] if count else []
    cut = thread_map(lambda job: _pieces(*job), list(zip(some, rng.spawn(len(some)), strict=True)))
    pieces = [piece for own in cut for piece in own]

    def write(job: tuple[int, np.random.Generator]) -> Source:
        path = folder / f"{job[0]}.jpg"
        path.write_bytes(cv2.imencode(".jpg", _scene(pieces, job[1])[..., ::-1])[1].tobytes())
        return Source(path, Truth(_NO_BOXES, _NO_BOXES), _NO_BOXES, drawn=True)

    return thread_map(write, list(enumerate(rng.spawn(count))))


def _pieces(source: Source, rng: np.random.Generator) -> list[np.ndarray]:
    """A few large rectangles of the image that touch neither an object nor each other."""
    with open_image(source.path) as picture:
        rgb, shrink = picture.pixels(max(picture.size) / _SIZE[0])
    taken = np.vstack([source.extents, source.truth.regions]) / shrink
    ends = np.sort(rng.uniform(-0.2, 1.2, (_TRIES, 2, 2)).clip(0, 1), axis=1) * rgb.shape[1::-1]
    boxes = from_xyxy(ends.reshape(-1, 4).round())
    boxes = boxes[boxes[:, 2:].min(axis=1) >= _LEAST_PIECE]
    pieces: list[np.ndarray] = []
    while len(pieces) < 3 and len(boxes := boxes[~intersections(boxes, taken).any(axis=1)]):
        taken = boxes[[areas(boxes).argmax()]]
        left, top, right, bottom = to_xyxy(taken)[0].astype(int)
        pieces.append(rgb[top:bottom, left:right].copy())
    return pieces


def _scene(pieces: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    canvas, upright = _texture(pieces, _SIZE, rng), rng.random()
    radii = _RADII[0] * (_RADII[1] / _RADII[0]) ** rng.random(int(_MOST_LEAVES * rng.random() ** 2))
    # Leaves gather around a point, as the parts of a photograph's subject do.
    middle, spread = rng.uniform(0.3, 0.7, 2), rng.uniform(0.1, 0.4)
    for radius in np.sort(radii * rng.uniform(0.4, 1))[::-1]:
        centre = rng.normal(middle, spread) * _SIZE
        outline = (centre + radius * _outline(rng.random() < upright, rng)).astype(np.int32)
        corner, end = outline.min(axis=0).clip(0), np.minimum(outline.max(axis=0) + 1, _SIZE)
        if (end > corner).all():
            under = canvas[corner[1] : end[1], corner[0] : end[0]]
            mask = cv2.fillPoly(np.zeros(under.shape[:2], np.uint8), [outline - corner], (1,))
            under[:] = cv2.copyTo(_texture(pieces, end - corner, rng), mask, under.copy())
    return cv2.GaussianBlur(canvas, (3, 3), rng.uniform(0.3, 0.8))


def _outline(built: bool, rng: np.random.Generator) -> np.ndarray:
    """An upright slab or bar, as buildings have, or a blob at any angle."""
    sides = rng.permutation([1, 0.04 ** rng.random() ** 2])
    if built:
        return _SQUARE * sides @ (np.eye(2) + rng.normal(0, 0.05, (2, 2)))
    angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(3, 24)))
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * sides
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), 1)[:, :2]
    return points * rng.uniform(0.8, 1.2, (len(points), 1)) @ turn


def _texture(
    pieces: Sequence[np.ndarray], size: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A piece turned, zoomed and often recoloured, or else one colour with blotches."""
    if pieces and rng.random() < 0.65:
        # Mirrored to fill a leaf, a narrow piece would look like wallpaper.
        picks = (pieces[k] for k in rng.integers(len(pieces), size=3))
        piece = max(picks, key=lambda piece: min(*piece.shape[:2], size.max()))
    else:
        colour = rng.uniform(0, 255) + rng.normal(0, rng.uniform(0, 50), 3)
        blotches = rng.normal(0, 50 * rng.random() ** 2, (*rng.integers(2, 24, 2), 1))
        piece = cv2.resize((colour + blotches).clip(0, 255).astype(np.uint8), (96, 96))
    angle = 90 * rng.integers(4) + rng.normal(0, 15) * (rng.random() < 0.5)
    zoom = max(2 ** rng.uniform(-1, 1), min(size.min() / min(piece.shape[:2]) / 2, 3))
    mapping = cv2.getRotationMatrix2D((0, 0), angle, zoom)
    mapping[:, 2] = rng.random(2) * size
    rgb = cv2.warpAffine(piece, mapping, size.tolist(), borderMode=cv2.BORDER_REFLECT)
    colours = recolouring(rng) if rng.random() < 0.4 else np.eye(3)
    return cv2.transform(rgb, colours * np.exp(rng.normal(0, 0.3)))
