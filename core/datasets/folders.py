"""Images without annotations: a folder for each class, or a folder of backgrounds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import DataError
from ..files import files_below, is_hidden
from ..images import SUFFIXES
from .builder import DatasetBuilder
from .dataset import Dataset, Origin, PatchSet
from .files import IMAGE_FOLDERS, FileFinder, folded, images_below
from .splits import Split, split_named
from .yolo import has_rows

CLASS_FOLDERS = "a folder for each class"


def class_splits(root: Path) -> list[Split]:
    """There are none if the folders look like the parts of an export in an unknown format."""
    while len(folders := _folders(root)) == 1 and len(_folders(folders[0])) > 1:
        if split_named(folders[0].name) or _has_own_images(folders[0]):
            break
        root = folders[0]  # as a zip file often has around its content
    named = {name: folder for folder in folders if (name := split_named(folder.name))}
    # "train" is the vehicle where it has plain images, beside folders that are no splits.
    if len(named) < len(folders) and not any(map(_folders, named.values())):
        named = {}
    splits = [
        Split(n, CLASS_FOLDERS, _folders(f), _read_classes)
        for n, f in (named or {"": root}).items()
    ]
    return [split for split in splits if _are_classes(split.files)]


def read_backgrounds(source: Path, finder: FileFinder, labels: Sequence[str]) -> Dataset:
    """Every image below a folder, as a scene without objects."""
    root, builder = finder.root or source, DatasetBuilder()
    for file in files_below(root, [".json", ".xml", ".csv", ".txt"]):
        if file.suffix.lower() != ".txt" or (has_rows(file) and finder.elsewhere(file.stem, file)):
            raise DataError(f"{source} is no plain folder of backgrounds: {file} may hold labels")
    if shown := {folded(f.name) for f in (root, *_folders(root))} & set(map(folded, labels)):
        raise DataError(f"{source} has a folder of '{min(shown)}' images, but no boxes")
    if not finder.images:
        raise DataError(f"{source} holds no images")
    for image in finder.images:
        builder.add(image, [])
    return replace(builder.build(), origins=(Origin(source, "backgrounds"),))


def _folders(folder: Path) -> list[Path]:
    return sorted(f for f in folder.iterdir() if f.is_dir() and not is_hidden(f.name))


def _has_own_images(folder: Path) -> bool:
    return any(f.suffix.lower() in SUFFIXES and not is_hidden(f.name) for f in folder.iterdir())


def _are_classes(folders: Sequence[Path]) -> bool:
    names = {folded(f.name) for f in folders if next(files_below(f, SUFFIXES), None)}
    return bool(names) and not names & set(IMAGE_FOLDERS)


def _read_classes(folders: Sequence[Path]) -> PatchSet:
    classes = {f.name: images for f in folders if (images := images_below(f))}
    return PatchSet(
        [path for images in classes.values() for path in images],
        np.repeat(np.arange(len(classes)), [len(images) for images in classes.values()]),
        tuple(classes),
        [f"{f}: no images" for f in folders if f.name not in classes],
    )
