"""Reading annotation files, and finding the files that they name as people really write names."""

import json
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from pydantic import TypeAdapter, ValidationError

from ..errors import DataError, explain
from ..files import files_below, is_hidden
from ..images import SUFFIXES
from .splits import split_named, split_of

IMAGE_FOLDERS = ("images", "jpegimages")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error


def read_text(path: Path) -> str:
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise DataError(f"{path}: not UTF-8 text: save it with that encoding")
    return text


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank, stripped."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def read_json[Parsed](path: Path, shape: TypeAdapter[Parsed], expected: str) -> Parsed:
    content = read_bytes(path)
    try:
        return shape.validate_python(json.loads(content))
    except ValidationError as error:
        raise DataError(f"{path}: not {expected}: {explain(error)}") from None
    except UnicodeDecodeError:
        raise DataError(f"{path}: not UTF-8 text: save it with that encoding") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path}: not valid JSON: {error}") from None


def read_xml(path: Path) -> ElementTree.Element:
    content = read_bytes(path)
    try:
        return ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DataError(f"{path}: not readable XML: {error}") from None


def number(text: str | None) -> float:
    """Tools write a decimal comma in some locales."""
    return float((text or "").replace(",", "."))


def images_below(folder: Path) -> list[Path]:
    return list(files_below(folder, SUFFIXES))


def full_path(path: Path) -> Path:
    """One spelling for comparisons. Links stay, since labels lie beside the link."""
    return Path(os.path.normpath(path.absolute()))


def folded(name: str) -> str:
    """A name without the differences of letter case and accent encoding."""
    return unicodedata.normalize("NFC", name.strip()).casefold()


class FileFinder:
    """Resolves the names in one source despite backslashes, letter case and accent encoding.

    `root` is the folder that the user named, if any. If `confined`, nothing outside it is found.
    """

    def __init__(self, root: Path | None = None, *, confined: bool = False) -> None:
        self.root, self.confined = root, confined
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._image_folders: dict[Path, list[Path]] = {}

    @cached_property
    def images(self) -> list[Path]:
        return images_below(self.root) if self.root else []

    def image_folders(self, annotations: Path, split: str = "") -> list[Path]:
        """Where tools put the images of an annotation file, likeliest first."""
        folder = annotations.absolute().parent
        places = [(folder, ""), (folder, split)]
        # annotations/train/a.xml goes with images/train/a.jpg.
        places += [
            (up.parent, str(folder.relative_to(up) / split)) for up in (folder, folder.parent)
        ]
        places += [(folder.parent, "")]
        found = (
            self.child(top, *Path(middle, below).parts)
            for top, below in places
            for middle in (("", "data", *IMAGE_FOLDERS) if top == folder else (*IMAGE_FOLDERS, ""))
        )
        return list(dict.fromkeys(filter(None, found)))

    def named_image(self, name: str, annotations: Path, folders: list[Path]) -> Path:
        """The image that a file names. Saved detections are scored without one, so it may lack."""
        last = PureWindowsPath(name).name
        found = self.find(name, folders) or self.elsewhere(Path(last).stem, annotations)
        return found or annotations.parent / (
            name if self._allows(annotations.parent / name) else last
        )

    def own_image(self, file: Path, name: str) -> Path | None:
        """The image of a file that labels one. Renaming both leaves the `name` inside it stale."""
        if file.parent not in self._image_folders:
            self._image_folders[file.parent] = self.image_folders(file)
        folders = self._image_folders[file.parent]
        named = self.find(name, folders) if not name.endswith(file.suffix) else None
        if named and named.stem == file.stem:
            return named
        if named and self.child(file.parent, named.stem + file.suffix):
            named = None  # that image has a file of its own
        return self.image(file.stem, folders) or named or self.elsewhere(file.stem, file)

    def find(self, name: str, folders: Iterable[Path]) -> Path | None:
        """The file whose path ends most like `name`, in the first folder that has it."""
        parts = PureWindowsPath(name).parts
        return next((p for p in self._tails(parts, folders, len(parts)) if p.is_file()), None)

    def locate(self, name: str, folders: Iterable[Path]) -> Path | None:
        """As `find`, for a folder too. What is left of an absent test/images is not `images`."""
        parts = PureWindowsPath(name).parts or (".",)
        longer = len(parts) > 1 and split_named(parts[-2]) and not Path(name).suffix
        return next(iter(self._tails(parts, folders, len(parts) - bool(longer))), None)

    def image(self, stem: str, folders: Iterable[Path]) -> Path | None:
        """The image with this name, whatever its extension."""
        names = [folded(stem) + suffix for suffix in sorted(SUFFIXES)]
        found = (listing.get(name) for listing in map(self._listing, folders) for name in names)
        return next((paths[0] for paths in found if paths), None)

    def elsewhere(self, stem: str, annotations: Path) -> Path | None:
        """The source's only image of this name, unless it lies in another split."""
        root, images = self.root or Path(), self._by_stem.get(folded(stem), [])
        if len(images) != 1:
            return None
        own = split_of(annotations, root, by_name=True)
        return images[0] if split_of(images[0], root) in ("", own) else None

    def child(self, folder: Path, *parts: str) -> Path | None:
        """The one entry below `folder` whose path is spelt like `parts`."""
        for part in parts:
            if os.path.exists(folder / part):  # noqa: PTH110 (Path's raises for an overlong name)
                folder /= part
                continue
            matches = self._listing(folder).get(folded(part), [])
            if len(matches) != 1:
                return None
            folder = matches[0]
        return folder if self._allows(folder) else None

    def entries(self, folder: Path) -> list[Path]:
        paths = (path for paths in self._listing(folder).values() for path in paths)
        return sorted(path for path in paths if not is_hidden(path.name))

    def _tails(self, parts: tuple[str, ...], folders: Iterable[Path], count: int) -> Iterable[Path]:
        folders = list(folders)
        found = (self.child(folder, *parts[start:]) for start in range(count) for folder in folders)
        return filter(None, found)

    def _allows(self, path: Path) -> bool:
        return not self.confined or full_path(path).is_relative_to(self.root or "")

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        images = defaultdict(list)
        for image in self.images:
            images[folded(image.stem)].append(image)
        return images

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            readable = self._allows(folder) and folder.is_dir() and os.access(folder, os.R_OK)
            for path in folder.iterdir() if readable else ():
                listing.setdefault(folded(path.name), []).append(path)
        return self._listings[folder]
