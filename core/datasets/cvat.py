"""CVAT's own XML, for images and for video."""

import re
from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element

from ..errors import DataError
from .builder import DatasetBuilder, Labelled
from .dataset import Dataset
from .files import FileFinder, images_below, number, read_xml
from .outlines import around, turned


def cvat_subsets(path: Path) -> list[str]:
    """Those of a project. A task has one, called ""."""
    images = read_xml(path).iterfind("image")
    return list(dict.fromkeys(image.get("subset", "") for image in images)) or [""]


def read_cvat(path: Path, finder: FileFinder, subsets: list[str]) -> Dataset:
    root = read_xml(path)
    builder = DatasetBuilder(
        name.text.strip() for name in root.iterfind("meta/*/labels/label/name") if name.text
    )
    folders = {subset: finder.image_folders(path, subset) for subset in subsets}
    try:
        for image in root.iterfind("image"):
            if (subset := image.get("subset", "")) in subsets:
                builder.add(
                    finder.named_image(image.get("name", ""), path, folders[subset]),
                    [_box(shape, shape) for shape in image if shape.tag != "tag"],
                    size=(int(image.get("width", 0)), int(image.get("height", 0))),
                )
        if root.find("track") is not None:
            _add_frames(builder, root, path)
    except DataError:
        raise
    except ValueError as error:
        raise DataError(f"{path}: a size or a frame is no whole number: {error}") from None
    return builder.build()


def _add_frames(builder: DatasetBuilder, root: Element, path: Path) -> None:
    """An export holds each track's shape in every frame, not only in the key frames."""
    names = {re.fullmatch(r"frame_(\d+)", image.stem): image for image in images_below(path.parent)}
    frames = {int(name[1]): image for name, image in names.items() if name}
    if not frames or root.find("meta/project") is not None:
        raise DataError(f"{path} holds tracks: export it as 'CVAT for images', with the images")
    boxes = defaultdict(list)
    for track in root.iterfind("track"):
        for shape in track.iterfind("*[@frame]"):
            if shape.get("outside") != "1":
                boxes[int(shape.attrib["frame"])].append(_box(shape, track))
    for frame, image in frames.items():
        builder.add(image, boxes.pop(frame, []))
    for frame in boxes:
        builder.skip(path, "labels that match no image", f"frame {frame}")


def _box(shape: Element, labelled: Element) -> Labelled:
    try:
        xywh = _xywh(shape)
    except ValueError:
        xywh = []
    return Labelled(labelled.get("label", "").strip(), xywh)


def _xywh(shape: Element) -> list[float]:
    def numbers(*names: str) -> list[float]:
        return [number(shape.get(name)) for name in names]

    degrees = number(shape.get("rotation", "0"))
    match shape.tag:
        case "box":
            return turned(around(numbers("xtl", "ytl", "xbr", "ybr")), degrees)
        case "ellipse":
            x, y, across, down = numbers("cx", "cy", "rx", "ry")
            return turned((x - across, y - down, 2 * across, 2 * down), degrees, ellipse=True)
        case "polygon":
            return around(re.split("[;,]", shape.get("points", "")))
        case "mask":
            return numbers("left", "top", "width", "height")
    return []
