"""Label Studio's JSON and JSON-MIN: a list of tasks, with shapes in percent of the image."""

import re
from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import parse_qs, unquote

import numpy as np
from pydantic import BaseModel, TypeAdapter

from ..errors import ImageError
from ..images import SUFFIXES, open_image
from .builder import UNNAMED, DatasetBuilder, Labelled
from .dataset import Dataset
from .files import FileFinder, read_json
from .outlines import around, turned

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_LABEL_KEYS = [
    f"{kind}labels" for kind in ("rectangle", "polygon", "ellipse", "keypoint", "brush", "")
]

Region = dict[str, Any]


class _Result(BaseModel):
    id: str | int | None = None
    value: Region = {}
    original_width: float | None = None
    original_height: float | None = None


class _Annotation(BaseModel):
    result: list[_Result] = []
    was_cancelled: bool | None = False
    skipped: bool | None = False
    ground_truth: bool | None = False


class _Task(BaseModel, extra="allow"):
    """JSON-MIN has neither `data` nor `annotations`: their content stands in the task itself."""

    data: dict[str, Any] | None = None
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []

    @property
    def images(self) -> list[str]:
        fields = (self.data or self.model_extra or {}).items()
        names = {key: _file_name(field) for key, field in fields if isinstance(field, str)}
        images = {name for name in names.values() if Path(name).suffix.lower() in SUFFIXES}
        return sorted(images) or [name for key, name in names.items() if key == "image"]

    @property
    def regions(self) -> list[Region] | None:
        """Those of the ground truth, or else of the last annotation. None if there is none."""
        if self.data is None:
            fields = self.model_extra or {}
            lists = [field for field in fields.values() if isinstance(field, list)]
            regions = [item for items in lists for item in items if isinstance(item, dict)]
            return regions if regions or fields.get("annotation_id") else None
        done = [
            a for a in self.annotations or self.completions if not (a.was_cancelled or a.skipped)
        ]
        if not done:
            return None
        merged: dict[object, Region] = defaultdict(dict)  # a shape and its label may come apart
        for result in max(reversed(done), key=lambda a: bool(a.ground_truth)).result:
            size = result.model_dump(
                include={"original_width", "original_height"}, exclude_none=True
            )
            merged[result.id or id(result)] |= result.value | size
        return list(merged.values())


def read_label_studio(path: Path, finder: FileFinder) -> Dataset:
    builder, folders, labelled = DatasetBuilder(), finder.image_folders(path), {}
    for number, task in enumerate(read_json(path, TypeAdapter(list[_Task]), "a list of tasks"), 1):
        if len(images := task.images) != 1:
            builder.skip(path, "a task does not name one image", f"task {number}")
        elif (regions := task.regions) is None:
            builder.skip(images[0], "nobody has labelled it")
        else:
            labelled[images[0]] = regions  # JSON-MIN repeats a task for each annotation
    for name, regions in labelled.items():
        image = finder.named_image(name, path, folders)
        if not image.is_file():
            before_upload = _UPLOAD_PREFIX.sub("", PureWindowsPath(name).name)
            image = finder.named_image(before_upload, path, folders)
        shapes = [region for region in regions if region.keys() & {"x", "points", "rle"}]
        try:
            size = _size(image, shapes) if shapes else np.zeros(2)
        except KeyError, TypeError, ValueError:
            builder.skip(path, "labels that match no image", name)
            continue
        builder.add(image, [box for shape in shapes for box in _boxes(shape, size)])
    return builder.build(sort_labels=True)


def _file_name(address: str) -> str:
    """Of an upload, a link, or /data/local-files/?d=NAME. Nothing is ever downloaded."""
    path, _, query = address.partition("?")
    return parse_qs(query).get("d", [unquote(path)])[0]


def _size(image: Path, shapes: list[Region]) -> np.ndarray:
    try:
        with open_image(image) as picture:
            return np.array(picture.size)
    except ImageError:
        return np.array([shapes[0]["original_width"], shapes[0]["original_height"]], float)


def _boxes(shape: Region, size: np.ndarray) -> list[Labelled]:
    try:
        xywh = _xywh(shape, size)
    except KeyError, TypeError, ValueError:
        xywh = []
    labels = next((shape[key] for key in _LABEL_KEYS if shape.get(key)), UNNAMED)
    return [Labelled(str(label).strip(), xywh) for label in np.ravel(labels)]


def _xywh(shape: Region, size: np.ndarray) -> list[float]:
    def pixels(percent: Any) -> np.ndarray:
        return np.array(percent, float) * size / 100

    if "points" in shape:
        return around(pixels(shape["points"]))
    corner, degrees = pixels([shape["x"], shape["y"]]), float(shape.get("rotation") or 0)
    if "radiusX" in shape:
        radii = pixels([shape["radiusX"], shape["radiusY"]])
        return turned(np.r_[corner - radii, 2 * radii].tolist(), degrees, ellipse=True)
    sides = pixels([shape["width"], shape["height"]])
    return turned(np.r_[corner, sides].tolist(), degrees, about_corner=True)
