"""Proof that Passerby wrote a file, and that nobody has changed it since.

A picture ends in a seal: a digest of all before it. Text cannot, so its digest lies beside it.
"""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from passerby import OptionError
from passerby.files import replacing

# A box that MP4 readers skip. JPEG and PNG readers stop before it.
SEAL_SIZE = 80
_SEAL_START = SEAL_SIZE.to_bytes(4) + b"freepasserby"
_CHUNK = 2**20


def refuse_foreign(path: Path, is_ours: Callable[[Path], bool]) -> None:
    """Pass if there is nothing to lose at `path`."""
    if os.path.lexists(path) and not (path.is_file() and (not _size(path) or is_ours(path))):
        raise OptionError(
            f"{path} is not Passerby's own unchanged output, so it is left as it is: "
            "move it away, or write somewhere else"
        )


@contextmanager
def sealing(path: Path) -> Iterator[Path]:
    """A path to write, which is then sealed and replaces `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        yield partial
        with partial.open("ab") as file:
            file.write(_SEAL_START + _digest(partial, _size(partial)))
        refuse_foreign(path, is_sealed)


def is_sealed(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            size = file.seek(-SEAL_SIZE, os.SEEK_END)
            return file.read(len(_SEAL_START)) == _SEAL_START and file.read() == _digest(path, size)
    except OSError:
        return False


def write_receipt(path: Path, content: Path) -> None:
    """Record that `path` may hold what the file `content` holds now."""
    if (digest := _digest(content, _size(content))) not in _received(path):
        with _receipt(path).open("ab") as file:
            file.write(digest + b"\n")


def has_receipt(path: Path) -> bool:
    return bool(digests := _received(path)) and _digest(path, _size(path)) in digests


def _receipt(path: Path) -> Path:
    return path.with_name(f".{path.name}.passerby")


def _received(path: Path) -> list[bytes]:
    return _receipt(path).read_bytes().split() if _receipt(path).is_file() else []


def _size(path: Path) -> int:
    return path.stat().st_size


def _digest(path: Path, size: int) -> bytes:
    """Of the first `size` bytes."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for start in range(0, size, _CHUNK):
            digest.update(file.read(min(_CHUNK, size - start)))
    return digest.hexdigest().encode()
