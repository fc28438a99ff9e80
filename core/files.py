"""Listing files, and writing them safely."""

import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that tools leave beside a user's own."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def files_below(folder: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """Files with these extensions in any letter case, in a fixed order. Links are followed once."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(Path(parent).resolve())
        unseen = (name for name in folders if Path(parent, name).resolve() not in seen)
        folders[:] = sorted(name for name in unseen if not is_hidden(name))
        paths = (Path(parent, name) for name in sorted(names) if not is_hidden(name))
        yield from (path for path in paths if path.suffix.lower() in suffixes)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write, which then replaces `path` in one step: a crash never leaves a part."""
    partial = path.with_name(f".{secrets.token_hex(4)}.partial{path.suffix}")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)
