"""Unpacking a zip file into a folder that lasts as long as the process."""

import atexit
import lzma
import shutil
import tempfile
import zlib
from functools import cache
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from ..errors import DataError

MAX_BYTES = 20 * 10**9
MAX_ENTRIES = 500_000
MAX_RATIO = 100  # images hardly shrink, and labels about twentyfold
_ALWAYS_ALLOWED_BYTES = 200 * 10**6


def scratch_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="passerby-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def is_zip(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() == ".zip" or file.read(4) == b"PK\3\4"


def unpacked(archive: Path) -> Path:
    """A folder with the archive's name and content."""
    status = archive.stat()
    return _unpacked(archive.absolute(), (status.st_size, status.st_mtime_ns))


@cache
def _unpacked(archive: Path, _version: tuple[int, int]) -> Path:
    try:
        with _opened(archive) as content:
            entries, folder = content.infolist(), scratch_folder() / archive.name
            folder.mkdir()
            _check(archive, entries, shutil.disk_usage(folder).free)
            for entry in entries:
                entry.filename = entry.filename.replace("\\", "/")
                content.extract(entry, folder)  # it makes no links, and stops at the stated size
    except (BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError) as error:
        raise DataError(f"{archive} cannot be unpacked: {error}") from None
    return folder


def _opened(archive: Path) -> ZipFile:
    try:
        return ZipFile(archive, metadata_encoding="utf-8")  # which macOS writes without saying so
    except UnicodeDecodeError:
        return ZipFile(archive)


def _check(archive: Path, entries: list[ZipInfo], free: int) -> None:
    size = sum(entry.file_size for entry in entries)
    limit = min(MAX_BYTES, max(MAX_RATIO * archive.stat().st_size, _ALWAYS_ALLOWED_BYTES), free)
    if size > limit or len(entries) > MAX_ENTRIES:
        raise DataError(
            f"{archive} is too large: {size / 1e6:,.0f} MB in {len(entries):,} files, and the "
            f"limits are {limit / 1e6:,.0f} MB and {MAX_ENTRIES:,}. Unpack it and name the folder"
        )
    for entry in entries:
        path = PureWindowsPath(entry.filename)
        if ".." in path.parts or (path.anchor and not entry.is_dir()):
            raise DataError(f"{archive} names a file outside its own folder: {entry.filename!r}")
        if entry.flag_bits & 1:
            raise DataError(f"{archive} needs a password. Unpack it and name the folder")
