"""An unfinished job's lines of results, and the journal that vouches for them.

The journal's first line says what job it is. Each later one has two checksums: of a line of
results, and of the version of that line's input.
"""

import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from passerby import OptionError
from passerby.files import try_lock

from .inputs import Source
from .provenance import has_receipt, refuse_foreign

_START = b"passerby job "
_ENTRY = b"%08x %08x\n"


class Entry(NamedTuple):
    text: bytes
    version: int  # see `version_of`
    intact: bool


def version_of(source: Source) -> int:
    return zlib.crc32(os.fsencode(f"{source.path} {source.version}"))


class Journal:
    def __init__(self, path: Path, lines: Path, job: dict[str, Any], restart: bool) -> None:
        self.path, self.lines = path, lines
        self._heading = _START + json.dumps(job).encode() + b"\n"
        refuse_foreign(path, lambda _: self._old_heading().startswith(_START))
        refuse_foreign(lines, lambda _: has_receipt(lines) or self._vouches())
        old = self._old_heading()
        if old and old != self._heading and not restart:
            raise OptionError(
                f"{path} shows an unfinished job with another model, options or paths: "
                "repeat that command, choose another --out, or add --restart"
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as files:
            self._line_file = files.enter_context(lines.open("ab"))
            if not try_lock(self._line_file):
                raise OptionError(f"another job is writing {lines}")
            self._file = files.enter_context(path.open("ab"))
            if restart or not old:
                self._line_file.truncate(0)
                self._file.truncate(0)
                self._file.write(self._heading)
                self._file.flush()
            self.close = files.pop_all().close

    def entries(self) -> Iterator[Entry]:
        """Up to a line that an interruption cut."""
        with self.lines.open("rb") as lines, self.path.open("rb") as journal:
            for text, entry in zip(lines, islice(journal, 1, None), strict=False):
                if not (
                    text.endswith(b"\n") and re.fullmatch(rb"[0-9a-f]{8} [0-9a-f]{8}\n", entry)
                ):
                    return
                checksum, version = (int(word, 16) for word in entry.split())
                yield Entry(text, version, checksum == zlib.crc32(text))

    def keep(self, count: int) -> None:
        """Drop all but the first lines."""
        self._line_file.truncate(sum(len(entry.text) for entry in islice(self.entries(), count)))
        self._file.truncate(len(self._heading) + count * len(_ENTRY % (0, 0)))

    def add(self, source: Source, text: bytes) -> None:
        self._file.write(_ENTRY % (zlib.crc32(text), version_of(source)))
        self._file.flush()  # first, so that a kill leaves no line without its entry
        self._line_file.write(text)
        self._line_file.flush()

    def sync(self) -> None:
        os.fsync(self._line_file.fileno())

    def _old_heading(self) -> bytes:
        if not self.path.exists():
            return b""
        with self.path.open("rb") as journal:
            return journal.readline()

    def _vouches(self) -> bool:
        return self.path.exists() and {entry.intact for entry in self.entries()} == {True}
