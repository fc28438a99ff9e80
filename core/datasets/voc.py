"""Pascal VOC: an XML file for each image."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from ..errors import DataError
from .builder import DatasetBuilder, Labelled
from .dataset import Dataset
from .files import FileFinder, number, read_xml
from .outlines import turned

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(files: Sequence[Path], finder: FileFinder) -> Dataset:
    builder = DatasetBuilder()
    for file in files:
        try:
            root = read_xml(file)
        except DataError as error:
            builder.skipped.append(str(error))
            continue
        name = root.findtext("filename", "").strip()
        if root.tag != "annotation":
            builder.skip(file, "not a Pascal VOC annotation")
        elif image := finder.own_image(file, name):
            builder.add(image, map(_box, root.findall("object")), size=_size(root))
        else:
            builder.skip(file, "labels that match no image", name)
    return builder.build(sort_labels=True)


def _size(root: Element) -> tuple[int, int]:
    width, height = (root.findtext(f"size/{side}", "").strip() for side in ("width", "height"))
    return (int(width), int(height)) if width.isdecimal() and height.isdecimal() else (0, 0)


def _box(element: Element) -> Labelled:
    label = element.findtext("name", "").strip()
    try:
        x0, y0, x1, y1 = corners = [number(element.findtext(f"bndbox/{c}")) for c in _CORNERS]
        degrees = number(element.findtext("attributes/attribute[name='rotation']/value") or "0")
    except ValueError:
        return Labelled(label, ())
    left, top = min(x0, x1), min(y0, y1)
    # VOC counts whole pixels from 1, and includes the last. Fractions can only be edges.
    if all(corner.is_integer() for corner in corners):
        left, top = left - (left > 0), top - (top > 0)
    xywh = turned((left, top, max(x0, x1) - left, max(y0, y1) - top), degrees)
    return Labelled(label, xywh, element.findtext("difficult", "").strip().lower() in ("1", "true"))
