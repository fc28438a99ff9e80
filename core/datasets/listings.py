"""Splits that a set declares: in YOLO's settings, or as lists of images."""

from functools import partial
from pathlib import Path, PureWindowsPath

from ..images import SUFFIXES
from .files import FileFinder, folded, full_path, images_below, read_lines
from .formats import VOC, YOLO
from .splits import Split, split_named
from .voc import read_voc
from .yolo import label_file, read_yolo
from .yolo_settings import YoloSettings, read_settings, settings_near


def declared_splits(path: Path, finder: FileFinder) -> list[Split]:
    """Those of a YAML or .data file. One that cannot be read has no files, and says why."""
    settings, splits = read_settings(path, finder), dict[str, Split]()
    roots = list(filter(None, [finder.locate(settings.root, [path.parent]), path.parent]))
    for name, entries in settings.splits:
        images, notes = [], []
        for entry in entries:
            place = finder.locate(entry, roots)
            if place is None:
                notes.append(f"{path}: it names something that does not exist: {entry}")
            elif place.is_dir():
                images += images_below(place)
            elif place.suffix.lower() in SUFFIXES:
                images.append(place)
            else:
                images += _listed_images(place, finder, roots)
        if images and not any(label_file(image, finder) for image in images):
            images, notes = [], [*notes, f"{path}: a split has no YOLO labels: {name}"]
        if name not in splits or not splits[name].files:  # some give both `Train` and `train`
            splits[name] = _yolo_split(name, images, finder, settings, notes)
    return list(splits.values())


def listed_split(listing: Path, name: str, finder: FileFinder) -> Split:
    """That of a text file, which names YOLO's images or VOC's annotation files."""
    lines = read_lines(listing)
    if any(Path(line).suffix.lower() in SUFFIXES for line in lines):
        images = _listed_images(listing, finder, [])
        if labelled := next((image for image in images if label_file(image, finder)), None):
            near = (settings_near(path.parent, finder) for path in (listing, labelled))
            settings = next((each for each in near if each.names), YoloSettings())
            return _yolo_split(name, images, finder, settings, [])
    tops = listing.absolute().parents[:3]
    places = [("Annotations", listing.stem), ("Annotations",)]
    folders = [finder.child(top, *place) for top in tops for place in places]
    near_listing = [*filter(None, folders), *finder.image_folders(listing)]
    files, notes = [], []
    for line in lines:
        if file := finder.find(_annotation_name(line), near_listing):
            files.append(file)
        else:
            notes.append(f"{listing}: a listed image has no labels: {line[:100]}")
    read = partial(read_voc, finder=finder)
    return Split(name, VOC, list(dict.fromkeys(files)), read, True, tuple(notes))


def listing_for(path: Path) -> str:
    """The split that a file may list, by its name, or ""."""
    if folded(path.parent.parent.name) == "imagesets":
        # VOC's other lists are for other tasks, or for one class, as train_val.txt is.
        main = folded(path.parent.name) == "main" and "_" not in path.stem
        return split_named(path.stem) if main else ""
    return split_named(path.stem, among_others=True) if path.suffix.lower() == ".txt" else ""


def _yolo_split(
    name: str, images: list[Path], finder: FileFinder, settings: YoloSettings, notes: list[str]
) -> Split:
    read = partial(read_yolo, finder=finder, settings=settings)
    files = dict.fromkeys(map(full_path, images))
    return Split(name, YOLO, list(files), read, True, tuple(notes))


def _listed_images(listing: Path, finder: FileFinder, roots: list[Path]) -> list[Path]:
    folders = [listing.parent, *roots, *finder.image_folders(listing)]
    return [finder.named_image(line, listing, folders) for line in read_lines(listing)]


def _annotation_name(line: str) -> str:
    """VOC's lists for one class end each line with 1, 0 or -1, and some tools' with the file."""
    name, _, last = line.rpartition(" ")
    if last.lower().endswith(".xml"):
        return last
    path = PureWindowsPath(name.strip() if name and last in ("1", "0", "-1") else line)
    return f"{path.with_suffix('') if path.suffix.lower() in SUFFIXES else path}.xml"
