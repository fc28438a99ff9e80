"""Pascal VOC: an XML file for each image."""

from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

from ..errors import DataError
from .builder import DatasetBuilder, Labelled
from .dataset import Dataset
from .files import FileFinder, read_bytes

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(files: Iterable[Path], builder: DatasetBuilder | None = None) -> Dataset:
    builder, finder = builder or DatasetBuilder(), FileFinder()
    for file in files:
        try:
            root = ElementTree.fromstring(read_bytes(file).lstrip())
        except (ElementTree.ParseError, DataError, ValueError, LookupError) as error:
            builder.skip(file, f"not readable XML: {error}")
            continue
        if root.tag != "annotation":
            builder.skip(file, "not a Pascal VOC annotation")
        elif image := _image(file, root, finder):
            builder.add(image, _boxes(file, root, builder), size=_size(root))
        else:
            builder.skip(file, f"its image {root.findtext('filename', file.stem)!r} is missing")
    return builder.build(sort_labels=True)


def read_voc_split(listing: Path, annotations: Path, names: Iterable[str]) -> Dataset:
    """The images that a file of ImageSets/Main names."""
    builder, finder, files = DatasetBuilder(), FileFinder(), []
    for name in names:
        if file := finder.find(f"{name}.xml", [annotations]):
            files.append(file)
        else:
            builder.skip(listing, f"{name!r} has no annotation file")
    return read_voc(files, builder)


def _image(file: Path, root: ElementTree.Element, finder: FileFinder) -> Path | None:
    """The XML file's own name comes first: renaming leaves the name inside it stale."""
    top = file.absolute().parent.parent
    nearby = [finder.child(top, "JPEGImages"), finder.child(top, "images"), top]
    folders = [file.parent, *filter(None, nearby)]
    named = finder.find(root.findtext("filename", "").strip(), folders)
    return named if named and named.stem == file.stem else finder.image(file.stem, folders) or named


def _size(root: ElementTree.Element) -> tuple[int, int]:
    width, height = (root.findtext(f"size/{side}", "").strip() for side in ("width", "height"))
    return (int(width), int(height)) if width.isdecimal() and height.isdecimal() else (0, 0)


def _boxes(file: Path, root: ElementTree.Element, builder: DatasetBuilder) -> list[Labelled]:
    boxes = []
    for element in root.findall("object"):
        label = element.findtext("name", "").strip()
        try:
            texts = (element.findtext(f"bndbox/{corner}", "") for corner in _CORNERS)
            x0, y0, x1, y1 = (float(text.replace(",", ".")) for text in texts)
        except ValueError:
            builder.skip(file, f"a '{label}' object lacks a bndbox of four numbers")
            continue
        difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
        xywh = min(x0, x1), min(y0, y1), abs(x1 - x0), abs(y1 - y0)
        boxes.append(Labelled(label, xywh, difficult))
    return boxes
