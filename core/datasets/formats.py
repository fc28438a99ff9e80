"""Telling an annotation file's format from its content, and which reader takes it."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path

from .coco import read_coco
from .cvat import cvat_subsets, read_cvat
from .dlib import read_dlib
from .files import FileFinder, read_bytes
from .label_studio import read_label_studio
from .labelme import read_labelme
from .splits import Split, split_named
from .voc import read_voc

COCO, VOC, YOLO, LABELME = "COCO", "Pascal VOC", "YOLO", "Labelme"
CVAT, LABEL_STUDIO, DLIB = "CVAT", "Label Studio", "dlib"
FILE_AN_IMAGE = {VOC: read_voc, LABELME: read_labelme}
_FILE_A_SET = {COCO: read_coco, LABEL_STUDIO: read_label_studio, DLIB: read_dlib}

# What each format holds. Files may be huge, so they are not parsed twice.
_SIGNS = {
    LABELME: [rb'"shapes"\s*:', rb'"imagePath"'],
    COCO: [rb'"categories"\s*:', rb'"images"\s*:', rb'"annotations"\s*:'],
    LABEL_STUDIO: [rb'"original_width"|"(rectangle|polygon|ellipse)labels"'],
    VOC: [rb"<annotation[\s>]", rb"<(filename|object|size)[\s>/]"],
    CVAT: [rb"<annotations[\s>]", rb"<(image|track)\s"],
    DLIB: [rb"<dataset[\s>]", rb"<image\s"],
}


def format_of(path: Path) -> str | None:
    """None for a file that is no JSON or XML annotation."""
    content = read_bytes(path).replace(b"\0", b"")  # UTF-16 has them
    for name, signs in _SIGNS.items():
        if all(re.search(sign, content) for sign in signs):
            return name
    return None


def splits_in(path: Path, format_name: str, finder: FileFinder, name: str = "") -> list[Split]:
    """The splits of one file. It is the split `name`, unless it names several itself."""
    if format_name in FILE_AN_IMAGE:
        return [
            Split(name, format_name, [path], partial(FILE_AN_IMAGE[format_name], finder=finder))
        ]
    if format_name != CVAT:
        return [Split(name, format_name, [path], lambda _: _FILE_A_SET[format_name](path, finder))]
    subsets = defaultdict(list)
    for subset in cvat_subsets(path):
        subsets[split_named(subset) or name].append(subset)

    def split(split_name: str) -> Split:
        return Split(
            split_name, CVAT, [path], lambda _: read_cvat(path, finder, subsets[split_name])
        )

    return list(map(split, subsets))
