"""COCO JSON: instances, with LVIS's non-exhaustive images, and results."""

import json
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, FiniteFloat, TypeAdapter, ValidationError

from ..errors import DataError, explain
from .builder import DatasetBuilder, Labelled
from .dataset import Dataset
from .files import FileFinder, read_bytes

Parsed = TypeVar("Parsed")
# Some tools quote their ids in one list and not in another.
ImageId = Annotated[
    int | str, BeforeValidator(lambda id_: int(id_) if str(id_).isdecimal() else id_)
]


class _Image(BaseModel):
    id: ImageId
    file_name: str = ""
    width: FiniteFloat | None = None
    height: FiniteFloat | None = None
    not_exhaustive_category_ids: list[int] = []


class _Annotation(BaseModel):
    image_id: ImageId
    category_id: int = 1
    bbox: list[float] | None = None
    iscrowd: bool | None = False
    ignore: bool | None = False
    keypoints: list[float] | None = None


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
    return _parse(path, list[CocoResult], "a COCO results list")


def read_coco(path: Path) -> Dataset:
    coco = _parse(path, _Instances, "a COCO annotation file")
    for kind, ids in ("image", coco.images), ("category", coco.categories):
        for repeated, count in Counter(item.id for item in ids).most_common(1):
            if count > 1:
                raise DataError(f"{path}: the {kind} id {repeated} is used {count} times")
    names = {category.id: category.name.strip() for category in coco.categories}
    builder = DatasetBuilder(names.values())
    image_ids, boxes = {image.id for image in coco.images}, defaultdict(list)
    for number, box in enumerate(coco.annotations, 1):
        if box.image_id not in image_ids:
            builder.skip(path, f"annotation {number} names the unknown image {box.image_id}")
        elif box.category_id not in names:
            builder.skip(path, f"annotation {number} names the unknown category {box.category_id}")
        elif len(box.bbox or ()) != 4:
            builder.skip(path, f"annotation {number} has no bbox of four numbers")
        else:
            ignored = bool(box.iscrowd or box.ignore)
            label, keypoints = names[box.category_id], box.keypoints or ()
            boxes[box.image_id].append(Labelled(label, box.bbox or (), ignored, keypoints))

    finder, folders = FileFinder(), _image_folders(path)
    for image in coco.images:
        # Saved detections can be scored without the images, so a missing one is no error yet.
        file = finder.find(image.file_name, folders) or path.parent / image.file_name
        incomplete = [names[k] for k in image.not_exhaustive_category_ids if k in names]
        size = round(image.width or 0), round(image.height or 0)
        builder.add(file, boxes[image.id], image_id=image.id, incomplete=incomplete, size=size)
    info = coco.info if isinstance(coco.info, dict) else {}
    stated = {
        key: value or 0 for key, value in info.items() if isinstance(value, int | float | None)
    }
    dataset = builder.build({name: k for k, name in names.items()}, stated.get("min_height"))
    return replace(dataset, aspect=stated.get("aspect"))


def _image_folders(path: Path) -> list[Path]:
    """Beside the file, then where labelling tools put the images of an export."""
    split, root = path.stem.rpartition("_")[2], path.absolute().parent.parent
    beside = [path.parent, path.parent / "images", path.parent / "data"]
    return [*beside, root / "images" / split, root / split, root / "images", root]


def _parse(path: Path, shape: type[Parsed], expected: str) -> Parsed:
    content = read_bytes(path)
    try:
        return TypeAdapter(shape).validate_python(json.loads(content))
    except ValidationError as error:
        raise DataError(f"{path} is not {expected}: {explain(error)}") from None
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text: save it with that encoding") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not valid JSON: {error}") from None
