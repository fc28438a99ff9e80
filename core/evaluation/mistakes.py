"""A sheet of a model's worst mistakes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from ..boxes import ious, to_xyxy
from ..datasets.dataset import Dataset
from ..datasets.drawing import DETECTION, OBJECT, draw_box, draw_tag
from ..detection.options import DEFAULT_MIN_CONFIDENCE
from ..files import replacing
from ..images import open_image
from .detection import FALSE_ALARM, Protocol, ProtocolName, Truth, match, pairs
from .reports import Classified
from .running import Found

_TILE, _LINE, _COLUMNS, _MOST = 192, 18, 6, 18
_CONTEXT = 1.6  # a tile's side, over its box's longer one

Tile = tuple[Image.Image, str]


class Mistake(NamedTuple):
    path: Path
    label: str
    box: np.ndarray
    confidence: float  # of a miss: the best that a box on it had, or 0


def worst_mistakes(
    dataset: Dataset, found: Found, protocol: ProtocolName | None = None
) -> tuple[list[Mistake], list[Mistake]]:
    """Misses, the least noticed and then the largest first, and false alarms, the surest first."""
    misses, alarms = [], []
    for label, per_scene in found.items():
        rules, class_id = Protocol.for_class(dataset, label, protocol), dataset.labels.index(label)
        for scene, scored in zip(dataset.scenes, per_scene, strict=True):
            truth, (boxes, scores) = rules.apply(Truth.of(scene, class_id), scored)
            shown = boxes[scores >= DEFAULT_MIN_CONFIDENCE]
            for row in np.flatnonzero(match(shown, truth) == FALSE_ALARM):
                alarms.append(Mistake(scene.path, label, boxes[row], scores[row]))
            for box in np.delete(truth.objects, pairs(shown, truth.objects)[1], axis=0):
                near = scores[ious(boxes, box[None])[:, 0] >= 0.5]
                misses.append(Mistake(scene.path, label, box, near.max(initial=0)))
    misses.sort(key=lambda miss: (miss.confidence, -miss.box[3]))
    return misses, sorted(alarms, key=lambda alarm: -alarm.confidence)


def draw_mistakes(path: Path, misses: list[Mistake], alarms: list[Mistake]) -> None:
    at = f"at confidence {DEFAULT_MIN_CONFIDENCE}"
    sections = {
        f"Misses {at}: {len(misses)}": [_tile(miss, OBJECT) for miss in misses[:_MOST]],
        f"False alarms {at}: {len(alarms)}": [_tile(alarm, DETECTION) for alarm in alarms[:_MOST]],
    }
    _save_sheet(path, sections)


def draw_confused(path: Path, result: Classified, patches: np.ndarray) -> None:
    """The patches that a classifier is most surely wrong about."""
    answers, sureness = result.probabilities.argmax(axis=1), result.probabilities.max(axis=1)
    wrong = [row for row in np.argsort(-sureness) if answers[row] != result.classes[row]]
    tiles = [
        (
            ImageOps.pad(Image.fromarray(patches[row]), (_TILE, _TILE)),
            f"{result.labels[result.classes[row]]} as {result.labels[answers[row]]} "
            f"{sureness[row]:.2f}",
        )
        for row in wrong[: 2 * _MOST]
    ]
    _save_sheet(path, {f"Wrong answers: {len(wrong)}": tiles})


def _tile(mistake: Mistake, colour: str) -> Tile:
    with open_image(mistake.path) as picture:
        side = float(np.clip(_CONTEXT * mistake.box[2:].max(), 32, max(picture.size)))
        pixels, shrink = picture.pixels(side / _TILE)
    corner = np.tile(mistake.box[:2] - side / 2, 2)
    extent = (corner + np.array([0, 0, side, side])) / shrink
    tile = Image.fromarray(pixels).transform(
        (_TILE, _TILE), Image.Transform.EXTENT, extent.tolist(), Image.Resampling.BILINEAR
    )
    draw_box(tile, (to_xyxy(mistake.box[None])[0] - corner) * _TILE / side, colour)
    draw_tag(tile, (0, 0), f"{mistake.label} {mistake.confidence:.2f}", colour)
    return tile, mistake.path.name


def _save_sheet(path: Path, sections: dict[str, list[Tile]]) -> None:
    across, down = _TILE + 4, _TILE + _LINE
    heights = [2 * _LINE + down * -(-len(tiles) // _COLUMNS) for tiles in sections.values()]
    sheet, top = Image.new("RGB", (_COLUMNS * across, sum(heights)), "white"), 0
    for (title, tiles), height in zip(sections.items(), heights, strict=True):
        draw_tag(sheet, (0, top + _LINE / 2), title, "white", _LINE)
        for number, (tile, caption) in enumerate(tiles):
            cell = Image.new("RGB", (_TILE, down), "white")
            cell.paste(tile)
            draw_tag(cell, (0, _TILE), caption, "white")
            row, column = divmod(number, _COLUMNS)
            sheet.paste(cell, (column * across, top + 2 * _LINE + row * down))
        top += height
    with replacing(path) as partial:
        sheet.save(partial)
