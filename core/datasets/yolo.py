"""YOLO: a text file for each image, whose lines are a class and a box in shares of the image."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ..errors import DataError, ImageError
from ..files import files_below
from ..images import open_image
from .builder import DatasetBuilder, Labelled
from .dataset import Dataset
from .files import IMAGE_FOLDERS, FileFinder, folded, read_bytes, read_lines
from .outlines import around
from .yolo_settings import YoloSettings

_PAST_THE_BORDER = 2  # shares beyond this are pixels
_BACKGROUNDS = re.compile(r"background|negative|empty|^(bg|neg)s?$")
_ROW = re.compile(rb"^\W*\d\S*([ \t,]+[-+.\d]\S*){4}", re.MULTILINE)


def read_yolo(images: Sequence[Path], finder: FileFinder, settings: YoloSettings) -> Dataset:
    """An image without a text file has no objects, unless something says that it is unlabelled."""
    builder, files = DatasetBuilder(settings.names), {i: label_file(i, finder) for i in images}
    labelled = {image.parent: file.parent for image, file in files.items() if file}
    for image, file in files.items():
        if file is None and (doubt := _doubt(image, image.parent in labelled, finder)):
            builder.skip(image, doubt)
            continue
        try:
            with open_image(image) as picture:
                builder.add(image, _boxes(file, settings, picture.size) if file else [])
        except ImageError as error:
            builder.skip(image, str(error).removeprefix(f"cannot read {image}: "))
        except DataError as error:
            builder.skipped.append(str(error))
    for file in sorted(set(_unmatched(labelled, finder)) - set(files.values())):
        builder.skip(file, "labels that match no image")
    return builder.build(sort_labels=not settings.names)


def label_file(image: Path, finder: FileFinder) -> Path | None:
    """Where the image's path has `labels` for its last `images`, or else beside it."""
    folder = image.absolute().parent
    places = [(folder, ""), (folder, "labels")]
    if top := next((f for f in (folder, *folder.parents) if folded(f.name) in IMAGE_FOLDERS), None):
        below = folder.relative_to(top)
        places[:0] = [(top.parent, f"{name}/{below}") for name in ("labels", "annotations")]
    names = f"{image.stem}.txt", f"{image.name}.txt"
    found = (finder.child(up, *Path(down, name).parts) for name in names for up, down in places)
    return next(filter(None, found), None)


def has_rows(file: Path | None) -> bool:
    """Whether a text file holds boxes, and not a caption or a list."""
    return file is not None and bool(_ROW.search(read_bytes(file)[:4096].replace(b"\0", b"")))


def _doubt(image: Path, among_labelled: bool, finder: FileFinder) -> str | None:
    if any(finder.child(image.parent, image.stem + suffix) for suffix in (".xml", ".json")):
        return "labelled in another format"
    if among_labelled or _BACKGROUNDS.search(folded(image.parent.name)):
        return None
    return "no image in its folder has YOLO labels"


def _unmatched(label_folders: dict[Path, Path], finder: FileFinder) -> Iterator[Path]:
    for images, labels in label_folders.items():
        beside = labels == images.absolute()
        for file in files_below(labels, [".txt"]):
            below = file.parent.relative_to(labels)
            if beside and below.parts:
                break
            matched = finder.image(file.stem, [images / below])
            if not (matched or finder.child(images / below, file.stem)) and has_rows(file):
                yield file


def _boxes(file: Path, settings: YoloSettings, size: tuple[int, int]) -> list[Labelled]:
    """A line that cannot be read spoils its image, whose object would be learnt as background."""
    boxes, names = [], settings.names
    for line in read_lines(file):
        if line.startswith("#"):
            continue
        try:
            class_id, *numbers = map(float, line.replace(",", ".").split())
            xywh, keypoints = _shape(np.array(numbers), settings.kpt_shape)
            number = int(class_id)
        except ValueError, OverflowError:
            points = " and kpt_shape's points" if settings.kpt_shape else ""
            expected = f"expected 'class x y width height'{points}"
            raise DataError(f"{file}: {expected}: {line[:60]!r}") from None
        if max(numbers[:4]) > _PAST_THE_BORDER:
            raise DataError(
                f"{file}: a box is in pixels, not in shares of the image: {line[:60]!r}"
            )
        if number != class_id or number < 0 or (names and number >= len(names)):
            raise DataError(f"{file}: a class has no name: {class_id:g}")
        label, points_in_pixels = names[number] if names else str(number), keypoints * (*size, 1)
        boxes.append(
            Labelled(label, (xywh * (size * 2)).tolist(), False, points_in_pixels.ravel().tolist())
        )
    return boxes


def _shape(numbers: np.ndarray, kpt_shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """A row's box, and its keypoints (points, 3)."""
    rest, keypoints = numbers[4:], np.empty((0, 3))
    if len(numbers) < 4 or not np.isfinite(numbers).all():
        raise ValueError("too few numbers")
    if len(rest) > 1:  # a single one is a confidence
        flagged = len(rest) % 3 == 0 and np.isin(rest[2::3], (0, 1, 2)).all()
        # An outline has an even count of numbers, and no 2 among them.
        if kpt_shape or (flagged and (len(rest) % 2 or 2 in rest[2::3] or not rest.any())):
            keypoints = rest.reshape(kpt_shape or (-1, 3))
        else:
            return np.array(around(numbers)), keypoints
    if keypoints.shape[1] == 2:
        keypoints = np.column_stack([keypoints, 2 * (keypoints > 0).any(axis=1)])
    return np.r_[numbers[:2] - numbers[2:4] / 2, numbers[2:4]], keypoints
