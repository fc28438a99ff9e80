"""dlib's XML, as its imglab tool writes it."""

from pathlib import Path
from xml.etree.ElementTree import Element

from ..errors import DataError
from .builder import EVERY_CLASS, UNNAMED, DatasetBuilder, Labelled
from .dataset import Dataset
from .files import FileFinder, number, read_xml


def read_dlib(path: Path, finder: FileFinder) -> Dataset:
    builder, folders = DatasetBuilder(), finder.image_folders(path)
    for image in read_xml(path).iterfind("images/image"):
        try:
            size = int(image.get("width", 0)), int(image.get("height", 0))
        except ValueError as error:
            raise DataError(f"{path}: an image's size is no whole number: {error}") from None
        file = finder.named_image(image.get("file", ""), path, folders)
        builder.add(file, map(_box, image.findall("box")), size=size)
    return builder.build(sort_labels=True)


def _box(box: Element) -> Labelled:
    ignored = box.get("ignore", "").lower() in ("1", "true")
    label = box.findtext("label", "").strip() or (EVERY_CLASS if ignored else UNNAMED)
    try:
        xywh = [number(box.get(side)) for side in ("left", "top", "width", "height")]
    except ValueError:
        xywh = []
    return Labelled(label, xywh, ignored)
