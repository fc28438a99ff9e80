"""Finding the files that annotations name, as people really write their names."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from ..errors import DataError
from ..files import files_below
from ..images import SUFFIXES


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
        raise DataError(f"{path} is not UTF-8 text: save it with that encoding")
    return text


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank, stripped."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def images_below(folder: Path) -> list[Path]:
    return list(files_below(folder, SUFFIXES))


def folded(name: str) -> str:
    """A name without the differences of letter case and accent encoding."""
    return unicodedata.normalize("NFC", name.strip()).casefold()


class FileFinder:
    """Resolves relative names despite backslashes, letter case and accent encoding."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def find(self, name: str, folders: Iterable[Path]) -> Path | None:
        """The file in the first folder that has it: by its whole name, else by its last part."""
        parts = PureWindowsPath(name).parts
        folders = list(folders)
        for wanted in (parts, parts[-1:]):
            for folder in folders:
                if wanted is parts and (exact := folder / name).is_file():
                    return exact
                if (path := self.child(folder, *wanted)) and path.is_file():
                    return path
        return None

    def locate(self, name: str, folders: Iterable[Path]) -> Path | None:
        """A file or folder named from another machine: by the longest end of its path that fits."""
        parts, folders = PureWindowsPath(name).parts or (".",), list(folders)
        tails = (parts[start:] for start in range(len(parts)))
        found = (self.child(folder, *tail) for tail in tails for folder in folders)
        return (
            Path(name)
            if Path(name).is_absolute() and Path(name).exists()
            else next(filter(None, found), None)
        )

    def image(self, stem: str, folders: Iterable[Path]) -> Path | None:
        """The image with this name, whatever its extension."""
        listings = map(self._listing, folders)
        found = (
            names.get(folded(stem) + suffix) for names in listings for suffix in sorted(SUFFIXES)
        )
        return next((paths[0] for paths in found if paths), None)

    def child(self, folder: Path, *parts: str) -> Path | None:
        """The one entry below `folder` whose path is spelt like `parts`."""
        for part in parts:
            if (folder / part).exists():
                folder /= part
                continue
            matches = self._listing(folder).get(folded(part), [])
            if len(matches) != 1:
                return None
            folder = matches[0]
        return folder

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            for path in folder.iterdir() if folder.is_dir() else ():
                listing.setdefault(folded(path.name), []).append(path)
        return self._listings[folder]
