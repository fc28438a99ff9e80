"""Telling which splits a file or folder holds, and in which format."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..errors import DataError
from ..files import files_below
from .builder import DatasetBuilder
from .dataset import Dataset
from .files import FileFinder, folded, full_path, read_bytes
from .formats import COCO, FILE_AN_IMAGE, VOC, YOLO, format_of, splits_in
from .listings import declared_splits, listed_split, listing_for
from .splits import Split, split_named, split_of
from .yolo import has_rows, label_file, read_yolo
from .yolo_settings import SETTINGS_SUFFIXES, settings_in, settings_near


def file_splits(path: Path) -> list[Split]:
    finder, suffix = FileFinder(), path.suffix.lower()
    if suffix in SETTINGS_SUFFIXES:
        return declared_splits(path, finder) or folder_splits(path.parent, FileFinder(path.parent))
    format_name = format_of(path)
    if format_name is None and suffix == ".txt" and b"{" not in read_bytes(path)[:8]:
        return [listed_split(path, "", finder)]
    # A damaged file goes to the likeliest reader, which says what is wrong with it.
    return splits_in(path, format_name or (VOC if suffix == ".xml" else COCO), finder)


def folder_splits(root: Path, finder: FileFinder) -> list[Split]:
    """Those that the set declares, or else those that its files' places show. It may have none."""
    files = list(files_below(root, [".json", ".xml", ".txt", *SETTINGS_SUFFIXES]))
    formats = {f: format_of(f) for f in files if f.suffix.lower() in (".json", ".xml")}
    whole = {f: name for f, name in formats.items() if name and name not in FILE_AN_IMAGE}
    # A copy in another format, deeper in the folder, does not speak for the set.
    depth = min((len(file.parts) for file in whole if not split_of(file, root)), default=999)
    outer = [f for f in files if not split_of(f, root) and _depth(f) <= depth]
    if declared := _declared(outer, finder) or _listed(outer, finder):
        return declared

    sets = _by_split(whole, root, by_name=True)
    images, others = _by_split(finder.images, root), _by_split(formats.keys() - whole, root)
    splits = []
    for name in sorted({*sets, *images, *others}):
        if name in sets:
            splits += _whole_set(sets[name], whole, name, finder)
        else:
            own = {file: formats[file] for file in sorted(others.get(name, []))}
            splits += _file_an_image(own, images.get(name, []), name, finder)
    # Training must not fall back on the only readable split because its own is damaged.
    unread = _by_split(formats, root, by_name=True).get("train") or images.get("train")
    if unread and [split.name for split in splits] in (["test"], ["val"]):
        note = f"{unread[0]}: the train split has no readable labels"
        splits.append(Split("train", "", [], lambda _: DatasetBuilder().build(), notes=(note,)))
    return splits


def _depth(file: Path) -> int:
    return len(file.parts) - 2 * (folded(file.parent.parent.name) == "imagesets")


def _by_split(files: Iterable[Path], root: Path, by_name: bool = False) -> dict[str, list[Path]]:
    groups = defaultdict(list)
    for file in files:
        groups[split_of(file, root, by_name=by_name)].append(file)
    return dict(groups)


def _declared(files: list[Path], finder: FileFinder) -> list[Split]:
    folders = {file.parent for file in files if file.suffix.lower() in SETTINGS_SUFFIXES}
    found = {f: declared_splits(f, finder) for d in sorted(folders) for f in settings_in(d, finder)}
    usable = [file for file, splits in found.items() if any(split.files for split in splits)]
    return found[_only(usable)] if usable else []


def _listed(files: list[Path], finder: FileFinder) -> list[Split]:
    """Lists for one split are joined, as those of VOC2007 and VOC2012 are."""
    splits: dict[str, Split] = {}
    for file in files:
        if not (name := listing_for(file)):
            continue
        try:
            split = listed_split(file, name, finder)
        except DataError:
            if split_named(file.stem):
                raise
            continue  # such as "training notes.txt"
        if split.files and splits.get(name, split).format == split.format:
            first = splits.get(name, replace(split, notes=()))
            joined = list(dict.fromkeys([*first.files, *split.files]))
            splits[name] = replace(first, files=joined, notes=first.notes + split.notes)
    return list(splits.values())


def _whole_set(
    files: list[Path], formats: dict[Path, str], name: str, finder: FileFinder
) -> list[Split]:
    chosen = _only(files)
    notes = tuple(f"{file}: another annotation file is read" for file in files if file != chosen)
    return [replace(s, notes=notes) for s in splits_in(chosen, formats[chosen], finder, name)]


def _only(files: list[Path]) -> Path:
    """The outermost of files that describe one split, or the one with the usual name."""
    files = [file for file in files if len(file.parts) == min(len(f.parts) for f in files)]
    instances = [file for file in files if folded(file.stem).startswith("instances")]
    for fitting in files, instances, [file for file in files if split_named(file.stem)]:
        if len(fitting) == 1:
            return fitting[0]
    raise DataError(f"several files describe the data; name one: {', '.join(map(str, files))}")


def _file_an_image(
    formats: dict[Path, str | None], images: list[Path], name: str, finder: FileFinder
) -> list[Split]:
    """In the format that labels the most images. A stray file of another does not matter."""
    found = {kind: [f for f in formats if formats[f] == kind] for kind in FILE_AN_IMAGE}
    found[YOLO] = [image for image in images if has_rows(label_file(image, finder))]
    kind = max(found, key=lambda kind: len(found[kind]))
    if not found[kind]:
        return []
    if kind == YOLO:
        settings = settings_near(found[YOLO][0].parent, finder)
        return [Split(name, YOLO, images, partial(read_yolo, finder=finder, settings=settings))]

    def read(files: Sequence[Path]) -> Dataset:
        dataset = FILE_AN_IMAGE[kind](files, finder)
        used = {full_path(scene.path) for scene in dataset.scenes}
        unused = (image for image in images if full_path(image) not in used)
        dataset.skipped.extend(f"{image}: it has no {kind} annotation" for image in unused)
        return dataset

    places = {(file.parent, file.suffix.lower()) for file in found[kind]}
    return [Split(name, kind, [f for f in formats if (f.parent, f.suffix.lower()) in places], read)]
