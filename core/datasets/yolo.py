"""YOLO: a text file for each image, whose lines are a class and a box in shares of the image."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ..errors import DataError, ImageError
from ..images import open_image
from .builder import DatasetBuilder, Labelled
from .dataset import Dataset
from .files import FileFinder, folded, images_below, read_lines, read_text

_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
_PAST_THE_BORDER = 2  # shares beyond this are pixels


def read_yolo(images: Iterable[Path], names: Sequence[str], source: Path) -> Dataset:
    """An image without a text file has no objects."""
    builder, finder, labelled = DatasetBuilder(names), FileFinder(), False
    for image in images:
        file = label_file(image, finder)
        try:
            with open_image(image) as picture:
                boxes = _boxes(file, names, picture.size) if file else []
        except (ImageError, DataError) as error:
            builder.skip(image, str(error))
        else:
            builder.add(image, boxes)
            labelled |= file is not None
    if not labelled:
        raise DataError(
            f"found no usable YOLO labels for {source}. {' '.join(builder.skipped[:1])}"
        )
    return builder.build(sort_labels=not names)


def read_yolo_yaml(path: Path, splits: Sequence[str]) -> Dataset:
    """The first of `splits` that an Ultralytics data.yaml names."""
    settings = _settings(path)
    entry = next((settings[split] for split in splits if settings.get(split)), None)
    entry = entry or settings.get("train") or "."
    finder, images = FileFinder(), []
    roots = [path.parent / str(settings.get("path") or ""), path.parent]
    for name in map(str, entry if isinstance(entry, list) else [entry]):
        place = finder.locate(name, roots)
        if place is None:
            raise DataError(f"{path} names {name!r}, which does not exist")
        images += images_below(place) if place.is_dir() else listed_images(place)
    return read_yolo(images, _names(settings) or names_near(path.parent), path)


def listed_images(listing: Path) -> list[Path]:
    finder, folder = FileFinder(), listing.absolute().parent
    return [finder.locate(line, [folder]) or folder / line for line in read_lines(listing)]


def names_near(folder: Path) -> list[str]:
    """The class names in a folder, its labels folder or the two folders above."""
    finder = FileFinder()
    for place in folder, folder / "labels", *folder.absolute().parents[:2]:
        for name in _NAME_FILES:
            if file := finder.child(place, name):
                return read_lines(file)
        if file := finder.child(place, "data.yaml"):
            return _names(_settings(file))
    return []


def label_file(image: Path, finder: FileFinder) -> Path | None:
    """Beside the image, or where its path has `labels` for the last `images`."""
    name, folders = f"{image.stem}.txt", image.absolute().parents
    for folder in folders:
        if folded(folder.name) in ("images", "jpegimages"):
            below = folders[0].relative_to(folder).parts
            if file := finder.child(folder.parent, "labels", *below, name):
                return file
            break
    return finder.child(folders[0], name) or finder.child(folders[0], "labels", name)


def _settings(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.load(read_text(path), yaml.BaseLoader)  # so that a class "no" stays text
    except yaml.YAMLError as error:
        raise DataError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(settings, dict):
        raise DataError(f"{path} does not describe a YOLO data set")
    return settings


def _names(settings: dict[str, Any]) -> list[str]:
    names = settings.get("names") or []
    if isinstance(names, dict):
        numbered = {int(key): name for key, name in names.items() if key.isdecimal()}
        return [str(numbered.get(k, k)) for k in range(min(max(numbered, default=-1) + 1, 10_000))]
    return [names] if isinstance(names, str) else list(map(str, names))


def _boxes(file: Path, names: Sequence[str], size: tuple[int, int]) -> list[Labelled]:
    """A line that cannot be read spoils its image, whose object would be learnt as background."""
    boxes = []
    for line in read_lines(file):
        if line.startswith("#"):
            continue
        try:
            class_id, *numbers = map(float, line.replace(",", ".").split())
            xywh = _xywh(np.array(numbers))
            number = int(class_id)
        except (ValueError, OverflowError):
            raise DataError(
                f"{file}: expected 'class x y width height', not {line[:60]!r}"
            ) from None
        if max(numbers[:4]) > _PAST_THE_BORDER:
            raise DataError(f"{file}: {line[:60]!r} is in pixels, not in shares of the image")
        if number != class_id or number < 0 or (names and number >= len(names)):
            raise DataError(f"{file}: the class {class_id:g} has no name")
        boxes.append(
            Labelled(names[number] if names else str(number), (xywh * (size * 2)).tolist())
        )
    return boxes


def _xywh(numbers: np.ndarray) -> np.ndarray:
    if len(numbers) in (4, 5):  # a fifth is a confidence
        return np.r_[numbers[:2] - numbers[2:4] / 2, numbers[2:4]]
    if len(numbers) < 6:
        raise ValueError("too few numbers")
    outline = numbers.reshape(-1, 2)
    return np.r_[outline.min(axis=0), np.ptp(outline, axis=0)]
