"""Telling which format and which split a file or folder holds."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from ..errors import DataError
from ..files import files_below, is_hidden
from ..images import SUFFIXES
from . import yolo
from .coco import read_coco
from .dataset import Dataset, PatchSet
from .files import FileFinder, folded, images_below, read_bytes, read_lines
from .voc import read_voc, read_voc_split

Purpose = Literal["train", "test"]
_SPLITS = {
    "train": ("trainval", "train", "training"),
    "test": ("test", "val", "valid", "validation"),
}


def read_data(source: str | PathLike[str], purpose: Purpose = "train") -> Dataset | PatchSet:
    """An annotation file of any name, or a folder. Of a folder's splits, `purpose` picks one."""
    path = Path(source)
    data = _read_folder(path, purpose) if path.is_dir() else _read_file(path, purpose)
    if isinstance(data, Dataset) and not data.scenes:
        raise DataError(f"{path} has no usable images. {' '.join(data.skipped[:1])}".strip())
    return data


def read_dataset(source: str | PathLike[str], purpose: Purpose = "train") -> Dataset:
    """As `read_data`, where boxes are needed."""
    data = read_data(source, purpose)
    if isinstance(data, PatchSet):
        raise DataError(f"{source} has a folder for each class, but no boxes")
    return data


def _read_file(path: Path, purpose: Purpose) -> Dataset:
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        return yolo.read_yolo_yaml(path, _SPLITS[purpose])
    if suffix == ".xml":
        return read_voc([path])
    if suffix != ".txt" or read_bytes(path).lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"{"):
        return read_coco(path)
    lines, finder = read_lines(path), FileFinder()
    for folder in path.absolute().parents[:3]:
        annotations = finder.child(folder, "Annotations")
        if annotations and not all(Path(line).suffix.lower() in SUFFIXES for line in lines):
            return read_voc_split(path, annotations, map(_without_flag, lines))
    return yolo.read_yolo(yolo.listed_images(path), yolo.names_near(path.parent), path)


def _without_flag(line: str) -> str:
    """VOC's lists for one class end each line with 1, 0 or -1."""
    name, _, flag = line.rpartition(" ")
    return name.strip() if name and flag in ("1", "0", "-1") else line


def _read_folder(folder: Path, purpose: Purpose) -> Dataset | PatchSet:
    finder, splits = FileFinder(), _SPLITS[purpose]
    for name in ("data.yaml", "dataset.yaml", "data.yml"):
        if settings := finder.child(folder, name):
            return yolo.read_yolo_yaml(settings, splits)
    for split in splits:
        if listing := finder.child(folder, "ImageSets", "Main", f"{split}.txt"):
            return _read_file(listing, purpose)
    if coco := _coco_file(folder, finder, splits):
        return read_coco(coco)
    for split in splits:
        for place in finder.child(folder, split), finder.child(folder, "images", split):
            if place and place.is_dir() and not _is_class_folder(place, finder):
                return _read_folder(place, purpose)
    images = images_below(folder)
    if annotations := list(files_below(folder, [".xml"])):
        return _with_unlabelled_noted(read_voc(annotations), images)
    if any(yolo.label_file(image, finder) for image in images):
        return yolo.read_yolo(images, yolo.names_near(folder), folder)
    return _class_folders(folder)


def _coco_file(folder: Path, finder: FileFinder, splits: tuple[str, ...]) -> Path | None:
    places = filter(None, (folder, finder.child(folder, "annotations")))
    files = [f for place in places if place.is_dir() for f in sorted(place.iterdir())]
    files = [f for f in files if f.suffix.lower() == ".json" and not is_hidden(f.name)]
    files = [f for f in files if b'"categories"' in read_bytes(f).replace(b"\0", b"")]
    for fitting in (files, *([f for f in files if split in folded(f.stem)] for split in splits)):
        if len(fitting) == 1:
            return fitting[0]
    if files:
        raise DataError(
            f"{folder} has several COCO files; name one: {', '.join(f.name for f in files)}"
        )
    return None


def _is_class_folder(folder: Path, finder: FileFinder) -> bool:
    """Whether "train" is the vehicle: plain images, beside folders that are no splits."""
    splits = {split for names in _SPLITS.values() for split in names}
    others = [f for f in folder.parent.iterdir() if f.is_dir() and not is_hidden(f.name)]
    if all(folded(other.name) in splits for other in others):
        return False
    entries = [entry for entry in folder.iterdir() if not is_hidden(entry.name)]
    return all(e.suffix.lower() in SUFFIXES and not yolo.label_file(e, finder) for e in entries)


def _with_unlabelled_noted(dataset: Dataset, images: list[Path]) -> Dataset:
    used = {scene.path.absolute() for scene in dataset.scenes}
    unused = (image for image in images if image.absolute() not in used)
    notes = [f"{image}: no annotation file says whether it holds objects" for image in unused]
    return replace(dataset, skipped=dataset.skipped + notes)


def _class_folders(folder: Path) -> PatchSet:
    folders = sorted(f for f in folder.iterdir() if f.is_dir() and not is_hidden(f.name))
    classes = {f.name: images for f in folders if (images := images_below(f))}
    if not classes:
        raise DataError(
            f"{folder} holds no COCO, Pascal VOC or YOLO annotations, and no folders of images"
        )
    return PatchSet(
        [path for images in classes.values() for path in images],
        np.repeat(np.arange(len(classes)), [len(images) for images in classes.values()]),
        tuple(classes),
        [f"{f}: no images" for f in folders if f.name not in classes],
    )
