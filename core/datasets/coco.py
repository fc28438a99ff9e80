"""COCO JSON: instances, as LVIS and CVAT extend them too, and results."""

import json
import os
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, FiniteFloat, TypeAdapter

from ..errors import DataError
from ..files import write_atomically
from .builder import DatasetBuilder, Labelled
from .dataset import Dataset
from .files import FileFinder, read_bytes, read_json
from .outlines import around, to_xywh, turned

_WRITTEN_BY = "Written by passerby inspect"

# Some tools quote their ids in one list and not in another.
ImageId = Annotated[
    int | str, BeforeValidator(lambda id_: int(id_) if str(id_).isdecimal() else id_)
]


class _Image(BaseModel):
    id: ImageId
    file_name: str | None = None
    coco_url: str | None = None
    width: FiniteFloat | None = None
    height: FiniteFloat | None = None
    not_exhaustive_category_ids: list[int] = []

    @property
    def name(self) -> str:
        """LVIS gives only an address, which ends like train2017/000000000030.jpg."""
        return self.file_name or "/".join((self.coco_url or "").split("/")[-2:])


class _Annotation(BaseModel):
    image_id: ImageId
    category_id: int = 1
    bbox: list[float] | None = None
    segmentation: Any = None
    iscrowd: bool | None = False
    ignore: bool | None = False
    keypoints: list[float] | None = None
    attributes: Any = None

    @property
    def xywh(self) -> list[float]:
        try:
            return self._box()
        except TypeError, ValueError:
            return []

    def _box(self) -> list[float]:
        if not self.bbox:
            return around([value for outline in self.segmentation for value in outline])
        # CVAT gives a turned box as it was before the turn. An outline's box is already upright.
        degrees = self.attributes.get("rotation") if isinstance(self.attributes, dict) else None
        return turned(self.bbox, float(degrees)) if degrees and not self.segmentation else self.bbox


class _Category(BaseModel):
    id: int
    name: str


class _Instances(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]
    info: Any = None


class CocoResult(BaseModel):
    image_id: ImageId
    category_id: int | None = None
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    score: FiniteFloat


def read_results(path: Path) -> list[CocoResult]:
    return read_json(path, TypeAdapter(list[CocoResult]), "a COCO results list")


def read_coco(path: Path, finder: FileFinder) -> Dataset:
    coco = read_json(path, TypeAdapter(_Instances), "a COCO annotation file")
    for kind, items in ("image", coco.images), ("category", coco.categories):
        for repeated, count in Counter(item.id for item in items).most_common(1):
            if count > 1:
                raise DataError(f"{path}: the {kind} id {repeated} is used {count} times")
    names = {category.id: category.name.strip() for category in coco.categories}
    builder = DatasetBuilder(names.values())
    # Roboflow lists a parent category without boxes, often under its class's name.
    ids = {name: category for category, name in names.items()}
    image_ids, boxes = {image.id for image in coco.images}, defaultdict(list)
    for box in coco.annotations:
        if box.image_id not in image_ids:
            builder.skip(path, "an annotation names an unknown image", box.image_id)
        elif box.category_id not in names:
            builder.skip(path, "an annotation names an unknown category", box.category_id)
        else:
            label, ignored = names[box.category_id], bool(box.iscrowd or box.ignore)
            boxes[box.image_id].append(Labelled(label, box.xywh, ignored, box.keypoints or ()))
            ids[label] = box.category_id

    folders = finder.image_folders(path, path.stem.rpartition("_")[2])
    for image in coco.images:
        builder.add(
            finder.named_image(image.name, path, folders),
            boxes[image.id],
            image_id=image.id,
            incomplete=[names[k] for k in image.not_exhaustive_category_ids if k in names],
            size=(image.width, image.height),
        )
    info = coco.info if isinstance(coco.info, dict) else {}
    stated = {k: value or 0 for k, value in info.items() if isinstance(value, int | float | None)}
    dataset = builder.build(ids)
    return replace(dataset, min_height=stated.get("min_height"), aspect=stated.get("aspect"))


def is_own_coco(path: Path) -> bool:
    """Whether `write_coco` wrote this file."""
    return _WRITTEN_BY.encode() in read_bytes(path)[:100]


def write_coco(path: Path, dataset: Dataset, root: Path | None = None) -> None:
    """The images' names are relative to `root`, by default the file's own folder."""
    root, ids, images = root or path.parent, dataset.category_ids, []
    annotations: list[dict[str, Any]] = []
    for scene in dataset.scenes:
        name = Path(os.path.relpath(scene.path.parent.resolve(), root.resolve()), scene.path.name)
        width, height = scene.size
        image: dict[str, Any] = {"id": scene.id, "file_name": name.as_posix()}
        image |= {"width": width, "height": height}
        if scene.incomplete:
            image["not_exhaustive_category_ids"] = sorted(ids[k] for k in scene.incomplete)
        images.append(image)
        for row, box in enumerate(to_xywh(scene.boxes).round(4).tolist()):
            annotation = {
                "id": len(annotations) + 1,
                "image_id": scene.id,
                "category_id": ids[scene.classes[row]],
                "bbox": box,
                "area": box[2] * box[3],
                "iscrowd": int(scene.ignored[row]),
            }
            if scene.keypoints is not None:
                annotation["keypoints"] = scene.keypoints[row].ravel().tolist()
            annotations.append(annotation)
    info: dict[str, Any] = {"description": _WRITTEN_BY}
    if dataset.min_height is not None:
        info["min_height"] = dataset.min_height
    if dataset.aspect is not None:
        info["aspect"] = dataset.aspect or None
    categories = [{"id": k, "name": name} for k, name in zip(ids, dataset.labels, strict=True)]
    coco = {"info": info, "images": images, "annotations": annotations, "categories": categories}
    write_atomically(path, json.dumps(coco).encode())
