"""What describes a YOLO set: Ultralytics' YAML file, Darknet's .data file, and lists of names."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ..errors import DataError
from .files import FileFinder, folded, read_bytes, read_lines, read_text
from .splits import split_named

SETTINGS_SUFFIXES = (".yaml", ".yml", ".data")
_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
_NOTHING = ("", "null", "~", "none")
_KEY = re.compile(rb"^[^\w\s#]*(\w+)[^\w\n]*[:=]", re.MULTILINE)
_MOST_CLASSES = 10_000


class YoloSettings(NamedTuple):
    names: tuple[str, ...] = ()
    kpt_shape: tuple[int, ...] = ()  # points, and numbers for each
    root: str = ""
    splits: tuple[tuple[str, list[str]], ...] = ()  # each one's folders, lists or images


def read_settings(path: Path, finder: FileFinder) -> YoloSettings:
    entries = {key.strip(): value for key, value in _entries(path).items() if _given(value)}
    try:
        points, numbers = map(int, entries.get("kpt_shape", (0, 2)))
    except TypeError, ValueError:
        points = numbers = 0
    if numbers not in (2, 3):
        raise DataError(f"{path}: kpt_shape should be like [17, 3] or [17, 2]")
    splits = (
        (split_named(key), list(map(str, value)) if isinstance(value, list) else [str(value)])
        for key, value in entries.items()
        if split_named(key)
    )
    return YoloSettings(
        _names(entries.get("names", []), path, finder) or _listed_names(path.parent, finder),
        (points, numbers) if points else (),
        str(entries.get("path", "")),
        tuple(splits),
    )


def settings_in(folder: Path, finder: FileFinder) -> list[Path]:
    """The files in a folder that describe a YOLO set, whatever they are called."""
    files = [f for f in finder.entries(folder) if f.suffix.lower() in SETTINGS_SUFFIXES]
    usual = [file for file in files if folded(file.stem) in ("data", "dataset", "obj")]
    return usual[:1] or list(filter(_describes_a_set, files))


def settings_near(folder: Path, finder: FileFinder) -> YoloSettings:
    """The names and keypoints that a folder, or one of the two above it, gives."""
    for place in folder, *folder.absolute().parents[:2]:
        found = {read_settings(file, finder)[:2] for file in settings_in(place, finder)}
        if len(found) == 1:
            return YoloSettings(*found.pop())
        if names := _listed_names(place, finder):
            return YoloSettings(names)
    return YoloSettings()


def _listed_names(folder: Path, finder: FileFinder) -> tuple[str, ...]:
    places = filter(None, (folder, finder.child(folder, "labels")))
    files = [finder.child(place, name) for place in places for name in _NAME_FILES]
    others = [file for file in finder.entries(folder) if file.suffix.lower() == ".names"]
    file = next(filter(None, files), others[0] if len(others) == 1 else None)
    return tuple(read_lines(file)) if file else ()


def _describes_a_set(path: Path) -> bool:
    """By its text, so that a damaged file is reported and not passed over."""
    keys = set(_KEY.findall(read_bytes(path).replace(b"\0", b"")))
    return b"names" in keys or {b"train", b"nc"} <= keys


def _entries(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".data":
        pairs = (line.partition("=") for line in read_lines(path) if not line.startswith("#"))
        return {key: value.strip() for key, _, value in pairs}
    try:
        entries = yaml.load(read_text(path), yaml.BaseLoader)  # so that a class "no" stays text
    except (yaml.YAMLError, RecursionError) as error:
        raise DataError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(entries, dict):
        raise DataError(f"{path} does not describe a YOLO data set")
    return entries


def _given(value: Any) -> bool:
    return value.casefold() not in _NOTHING if isinstance(value, str) else bool(value)


def _names(names: Any, path: Path, finder: FileFinder) -> tuple[str, ...]:
    if isinstance(names, dict):
        numbered = {int(key): name for key, name in names.items() if key.isdecimal()}
        count = min(max(numbered, default=-1) + 1, _MOST_CLASSES)
        names = [numbered.get(k, str(k)) for k in range(count)]
    elif isinstance(names, str):
        if file := finder.find(names, [path.parent]):
            return tuple(read_lines(file))
        names = [] if names.endswith((".names", ".txt")) else [names]
    if not all(isinstance(name, str) for name in names):
        raise DataError(f"{path}: names should be a list of names, or a name for each number")
    return tuple(name.strip() for name in names)
