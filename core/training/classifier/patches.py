"""Stacks of labelled patches, cut from labelled scenes."""

import numpy as np

from ...boxes import intersections, to_xyxy
from ...classification.patches import resized
from ...datasets.patches import Patches
from ..sampling import MAX_SAMPLES_OF_AN_IMAGE, Sample, Sampler
from .recipe import ClassifierRecipe


def cut_patches(
    scenes: Sampler, shown: Sampler, size: tuple[int, int], count: int, recipe: ClassifierRecipe
) -> Patches:
    """The background of `scenes` (class 0) and the objects of `shown`, tight or with a margin."""

    def objects(sample: Sample) -> list[np.ndarray]:
        boxes = sample.extents.copy()
        loose = sample.rng.random((len(boxes), 1)) ** 1.5 * sample.rng.uniform(
            0.6, 1, (len(boxes), 2)
        )
        grown = boxes[:, 2:] * np.power(recipe.margins, loose)
        slack = 0.15 * (grown - boxes[:, 2:]) + 0.03 * boxes[:, 2:]
        boxes[:, :2] += sample.rng.uniform(-1, 1, slack.shape) * slack
        boxes[:, 2:] = grown
        return _crops(sample, boxes, size)

    def background(sample: Sample) -> list[np.ndarray]:
        boxes = sample.random_boxes(3 * recipe.backgrounds)
        boxes[:, 2] *= np.exp(sample.rng.normal(0, 0.3, len(boxes)))
        labelled = np.vstack([sample.truth.objects, sample.truth.regions])
        clear = intersections(boxes, labelled).sum(axis=1) < 0.15 * boxes[:, 2] * boxes[:, 3]
        return _crops(sample, boxes[clear][: recipe.backgrounds], size)

    wanted = int(count * recipe.object_share)
    passes = min(wanted // shown.object_count + 1, MAX_SAMPLES_OF_AN_IMAGE)
    images = (count - wanted) // recipe.backgrounds + 1
    visits = (
        scenes.visit("Cutting background", scenes.complete, images, background),
        shown.visit(
            "Cutting objects", shown.with_objects, passes * len(shown.with_objects), objects
        ),
    )
    stacks = [[crop for crops in visit for crop in crops] for visit in visits]
    return Patches(np.array(stacks[0] + stacks[1]), np.repeat([0, 1], list(map(len, stacks))))


def _crops(sample: Sample, boxes: np.ndarray, size: tuple[int, int]) -> list[np.ndarray]:
    corners = to_xyxy(boxes).round().clip(0, sample.rgb.shape[1::-1] * 2).astype(int)
    crops = [sample.rgb[top:bottom, left:right] for left, top, right, bottom in corners]
    return [resized(crop, size) for crop in crops if crop.size]
