"""Listing files, and writing them safely."""

import os
import secrets
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

_PARTIAL = ".passerby-{}.partial{}"


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that tools leave beside a user's own."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def walk(folder: Path) -> Iterator[Path]:
    """All below `folder` but the folders that were searched, in a fixed order.

    So it yields the hidden and the unreadable folders too. Links are followed once.
    """
    seen, waiting = set(), [folder]
    while waiting:
        if (real := os.path.realpath(parent := waiting.pop())) in seen:
            continue
        seen.add(real)
        try:
            paths = sorted(parent.iterdir(), key=lambda path: path.name)
        except OSError:
            yield parent
            continue
        # Unlike Path's, this test never raises.
        folders = {p for p in paths if os.path.isdir(p) and not is_hidden(p.name)}  # noqa: PTH112
        yield from (path for path in paths if path not in folders)
        waiting += (path for path in reversed(paths) if path in folders)


def files_below(folder: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """Files with these extensions in any letter case, in `walk`'s order."""
    return (p for p in walk(folder) if p.suffix.lower() in suffixes and not is_hidden(p.name))


def try_lock(file: IO[Any]) -> bool:
    """Claim a file until it is closed or the process dies. False if it is claimed already."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:  # some network disks have no locks
            return not isinstance(error, BlockingIOError)
    return True


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write, which then replaces `path` in one step: a crash never leaves a part."""
    _remove_abandoned(path.parent)
    partial = path.with_name(_PARTIAL.format(secrets.token_hex(4), path.suffix))
    try:
        with partial.open("xb") as claim:
            try_lock(claim)
            yield partial
            os.fsync(claim.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


@lru_cache(1024)  # once for a folder, which may get many files
def _remove_abandoned(folder: Path) -> None:
    """Remove the parts that killed processes left. A live writer's is locked."""
    for partial in folder.glob(_PARTIAL.format("[0-9a-f]" * 8, "*")):
        with suppress(OSError):
            with partial.open("r+b") as file:
                abandoned = try_lock(file)
            if abandoned:
                partial.unlink()
