"""Discovering a part that looks alike in objects whose shapes do not, such as an animal's face.

As in Singh, Gupta and Efros (ECCV 2012), random patches grow into clusters on two halves of the
objects in turn, and those that also match empty scenes drop out. Patches are compared by the cosine
of their whitened channels.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...boxes import to_xyxy
from ...features.crops import pooled_windows
from ...features.pooled import PooledFeatures, pooled_region
from ...features.pooling import CELL
from ...features.pyramid import Pyramid
from ...features.window import Window
from ...images import open_image
from ...threads import thread_map
from ..sampling import Source

_FEATURES = PooledFeatures(patches=(), lbp=False)
_CELLS = 7  # a side
_SIDES = 0.2 * 2 ** (np.arange(7) / 3)  # of a patch, over its object's
_COMPONENTS = 192
_FEWEST_OBJECTS, _MOST_OBJECTS, _MOST_EMPTY = 40, 160, 50
_LEAST_SIDE = 80  # in pixels, of the usual object
_RIGID = 0.3  # the usual cosine of a whole box with the mean one; an animal's is half of this
_SEEDS = 512
# The clusters that each round keeps, and the share of the objects that are their members.
_ROUNDS = (256, 0.06), (128, 0.1), (64, 0.2), (32, 0.3), (16, 0.4), (16, 0.5), (8, 0.6), (1, 0.6)
_LEAST_LEAD = 0.22  # of the members' cosines over those of empty scenes


class Patches(NamedTuple):
    """Those within one box."""

    vectors: np.ndarray
    boxes: np.ndarray


class Whitener(NamedTuple):
    mean: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray) -> Whitener:
        variances, axes = np.linalg.eigh(np.cov(vectors, rowvar=False, dtype=np.float32))
        variances, axes = variances[-_COMPONENTS:].clip(1), axes[:, -_COMPONENTS:]
        return cls(vectors.mean(axis=0, dtype=np.float32), axes / np.sqrt(variances + variances[0]))

    def whiten(self, vectors: np.ndarray) -> np.ndarray:
        return _unit((vectors - self.mean) @ self.axes)


class DistinctivePart(NamedTuple):
    whitener: Whitener
    template: np.ndarray
    least_cosine: float  # which empty scenes seldom reach

    def placed(self, source: Source) -> Source:
        """Objects that show the part become its boxes, and the others become ignore regions."""
        boxes, shown = np.zeros_like(source.extents), np.zeros(len(source.extents), bool)
        for k, patches in enumerate(_within_objects(source)):
            cosines = self.whitener.whiten(patches.vectors) @ self.template
            boxes[k], shown[k] = patches.boxes[cosines.argmax()], cosines.max() > self.least_cosine
        return source.only(shown, boxes)


def discover_part(
    sources: Sequence[Source], empty: Sequence[Source], rng: np.random.Generator
) -> DistinctivePart | None:
    """None unless the objects are many, large and unlike each other, and share a part."""
    sources = [source for source in sources if len(source.extents)]
    boxes = np.concatenate([source.extents for source in sources])
    large = np.median(boxes[:, 2:].prod(axis=1)) >= _LEAST_SIDE**2
    if len(sources) < _FEWEST_OBJECTS or not large or not empty:
        return None
    # One object an image, since those of one image are alike in more than their class.
    some = [sources[k] for k in rng.permutation(len(sources))[:_MOST_OBJECTS]]
    some = [source.only(np.arange(len(source.extents)) == 0) for source in some]
    seen = [patches for (patches,) in thread_map(_within_objects, some)]
    seen += thread_map(_anywhere, empty[:_MOST_EMPTY])
    whitener = Whitener.of(np.vstack([patches.vectors[::8] for patches in seen]))
    wholes = whitener.whiten(np.vstack(thread_map(_whole, some)))
    if np.median(wholes[::2] @ _unit(wholes[1::2].mean(axis=0))) > _RIGID:
        return None

    vectors = thread_map(whitener.whiten, [patches.vectors for patches in seen])
    objects, backgrounds = vectors[: len(some)], vectors[len(some) :]
    seeds = [
        objects[k][_any_patch(seen[k], rng)] for k in rng.choice(range(1, len(some), 2), _SEEDS)
    ]
    template, lead = _best_cluster(np.array(seeds), objects, backgrounds)
    least = np.quantile([(vectors @ template).max() for vectors in backgrounds], 0.95)
    return DistinctivePart(whitener, template, float(least)) if lead >= _LEAST_LEAD else None


def _best_cluster(
    templates: np.ndarray, objects: Sequence[np.ndarray], backgrounds: Sequence[np.ndarray]
) -> tuple[np.ndarray, float]:
    """Its template, and by how much its members match that better than empty scenes do."""
    for number, (kept, share) in enumerate(_ROUNDS):
        cosines, matches = _best_matches(templates, objects[number % 2 :: 2])
        members = np.argsort(-cosines, axis=0)[: math.ceil(share * len(cosines)) + 1]
        alike = np.take_along_axis(cosines, members, axis=0).mean(axis=0)
        rivals = np.sort(_best_matches(templates, backgrounds)[0], axis=0)
        leads = alike - rivals[-math.ceil(share * len(rivals)) :].mean(axis=0)
        best = np.argsort(-leads)[:kept]
        templates = _unit(matches[members[:, best], best].mean(axis=0))
    return templates[0], float(leads.max())


def _best_matches(
    templates: np.ndarray, groups: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """For each group of vectors and each template, the greatest cosine and its vector."""

    def best(vectors: np.ndarray) -> np.ndarray:
        return vectors[(templates @ vectors.T).argmax(axis=1)]

    matches = np.array(thread_map(best, groups))
    return (matches * templates).sum(axis=2), matches


def _any_patch(patches: Patches, rng: np.random.Generator) -> int:
    """Each size is as likely as another, though small patches are many more."""
    areas = patches.boxes[:, 3] ** 2
    return int(rng.choice(len(areas), p=areas / areas.sum()))


def _within_objects(source: Source) -> list[Patches]:
    return list(map(partial(_within, _pyramid(source)), source.extents))


def _anywhere(source: Source) -> Patches:
    pyramid = _pyramid(source)
    size = np.array([pyramid.width, pyramid.height])
    return _within(pyramid, np.r_[size / 2, size.min(), size.min()])


def _whole(source: Source) -> np.ndarray:
    window = Window.filled(_CELLS * CELL, _CELLS * CELL)
    return pooled_windows(_pyramid(source), window, _FEATURES, source.extents).ravel()


def _within(pyramid: Pyramid, box: np.ndarray) -> Patches:
    vectors, boxes = [], []
    for side in _SIDES * math.sqrt(box[2] * box[3]):
        step = side / _CELLS
        corners = to_xyxy(box[None])[0] / step
        first = np.floor(corners[:2] - 0.5).astype(int)
        cells = np.maximum(np.ceil(corners[2:] + 0.5).astype(int) - first, _CELLS)
        planes = pooled_region(
            pyramid, _FEATURES, tuple(first.tolist()), step / CELL, tuple(cells.tolist())
        )
        windows = np.moveaxis(sliding_window_view(planes, (_CELLS, _CELLS), (1, 2)), 0, 2)
        places = np.argwhere(np.ones(windows.shape[:2]))[:, ::-1]
        vectors.append(windows.reshape(len(places), -1))
        centres = (places + first + _CELLS / 2) * step
        boxes.append(np.pad(centres, ((0, 0), (0, 2)), constant_values=side))
    return Patches(np.vstack(vectors), np.vstack(boxes))


def _pyramid(source: Source) -> Pyramid:
    with open_image(source.path) as picture:
        return Pyramid(picture.pixels()[0], 1)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
