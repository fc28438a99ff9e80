"""Labelme: a JSON file for each image."""

import base64
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from pydantic import BaseModel, FiniteFloat, TypeAdapter

from ..errors import DataError
from .archives import scratch_folder
from .builder import DatasetBuilder, Labelled
from .dataset import Dataset
from .files import FileFinder, read_json
from .outlines import around


class _Shape(BaseModel):
    label: str | None = None
    points: list[tuple[float, float]]
    shape_type: str | None = "polygon"
    group_id: int | str | None = None

    @property
    def outline(self) -> list[tuple[float, float]]:
        if self.shape_type == "circle" and len(self.points) == 2:
            (x, y), radius = self.points[0], math.dist(*self.points)
            return [(x - radius, y - radius), (x + radius, y + radius)]
        return [] if self.shape_type in ("point", "points", "line", "linestrip") else self.points


class _File(BaseModel):
    shapes: list[_Shape]
    imagePath: str
    imageData: str | None = None
    imageWidth: FiniteFloat | None = None
    imageHeight: FiniteFloat | None = None


def read_labelme(files: Sequence[Path], finder: FileFinder) -> Dataset:
    builder, shape, scratch = DatasetBuilder(), TypeAdapter(_File), cache(scratch_folder)
    for count, file in enumerate(files):
        try:
            content = read_json(file, shape, "a Labelme file")
        except DataError as error:
            builder.skipped.append(str(error))
            continue
        image = finder.own_image(file, content.imagePath)
        if image is None and content.imageData:
            image = scratch() / f"{count}-{file.stem}.jpg"
            image.write_bytes(_decoded(content.imageData))
        if image is None:
            builder.skip(file, "labels that match no image", content.imagePath)
        else:
            size = content.imageWidth, content.imageHeight
            builder.add(image, _boxes(content.shapes), size=size)
    return builder.build(sort_labels=True)


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError:
        return b""  # which is reported with the other unreadable images


def _boxes(shapes: list[_Shape]) -> list[Labelled]:
    """Outlines with one label and group are the parts of one object."""
    objects: dict[tuple[str, bool, object], list[tuple[float, float]]] = defaultdict(list)
    for row, shape in enumerate(shapes):
        alone = shape.group_id is None or shape.shape_type == "rectangle"
        key = (shape.label or "").strip(), alone, row if alone else shape.group_id
        objects[key] += shape.outline
    return [Labelled(key[0], around(points)) for key, points in objects.items()]
