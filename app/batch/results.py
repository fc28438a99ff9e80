"""Where a job's results go, and how an interrupted job picks them up again.

Results are always written as JSON Lines. Beside an unfinished job's output lies OUT.job, which
says what job it is. COCO results and CSV are made from the lines once all are there.
"""

import csv
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from passerby import OptionError
from passerby.files import replacing, write_atomically

_BOX = ("x", "y", "width", "height")
_CSV_COLUMNS = ("file", "frame", "label", "confidence", "score", *_BOX, "error")
_OUR_STARTS = {
    ".jsonl": b'{"file": ',
    ".json": b'[{"image_id": ',
    ".csv": b"\xef\xbb\xbffile,frame,",
}


class Results:
    """Lines for standard output."""

    def __init__(self) -> None:
        self.done: Counter[str] = Counter()  # lines that an earlier run wrote, for each file
        self.errors = 0
        self._stream: IO[str] = sys.stdout

    def write(self, line: dict[str, Any]) -> None:
        self.errors += "error" in line
        self._stream.write(json.dumps(line) + "\n")
        self._stream.flush()

    def close(self, *, finished: bool) -> None:
        """Nothing to do for a stream that is not ours."""


class ResultsFile(Results):
    def __init__(
        self, out: Path, job: dict[str, Any], labels: tuple[str, ...], restart: bool
    ) -> None:
        super().__init__()
        self._out, self._format, self._labels = out, out.suffix.lower(), labels
        self._marker = out.with_name(f"{out.name}.job")
        direct = self._format == ".jsonl"
        self._lines = out if direct else out.with_name(f"{out.name}.partial.jsonl")
        if self._format not in _OUR_STARTS:
            raise OptionError(f"--out: the name must end in .jsonl, .json (COCO) or .csv: {out}")
        self._refuse_foreign_file()
        description = json.dumps(job).encode()
        resumes = self._marker.exists() and not restart
        if resumes and self._marker.read_bytes() != description:
            raise OptionError(
                f"{out} belongs to an unfinished job with another model, options or paths: "
                "repeat that command, choose another --out, or add --restart"
            )
        out.parent.mkdir(parents=True, exist_ok=True)
        self._stream = self._lines.open("a", encoding="utf-8", newline="\n")
        _lock(self._stream, out)
        self._stream.truncate(self._read_whole_lines() if resumes else 0)
        write_atomically(self._marker, description)

    def close(self, *, finished: bool) -> None:
        os.fsync(self._stream.fileno())
        self._stream.close()
        if not finished:
            return
        if self._lines != self._out:
            encoding = "utf-8-sig" if self._format == ".csv" else "utf-8"  # Excel needs the mark
            with (
                replacing(self._out) as partial,
                partial.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
                self._lines.open("rb") as lines,
            ):
                write = _write_csv if self._format == ".csv" else self._write_coco
                write(file, map(json.loads, lines))
        self._marker.unlink()
        if self._lines != self._out:
            self._lines.unlink()

    def _refuse_foreign_file(self) -> None:
        if self._out.exists():
            with self._out.open("rb") as file:
                start = file.read(64)
            ours = _OUR_STARTS[self._format]
            foreign_coco = self._format == ".json" and b'"file_name"' not in start
            if start != b"[]" and (
                not ours.startswith(start[: len(ours)]) or (start and foreign_coco)
            ):
                raise OptionError(f"{self._out} is not a file of results, so it is left as it is")

    def _read_whole_lines(self) -> int:
        """Count what is there. Returns the bytes up to a line that the interruption cut."""
        size = 0
        with self._lines.open("rb") as lines:
            for text in lines:
                try:
                    line = json.loads(text)
                except ValueError:
                    break
                if not text.endswith(b"\n"):
                    break
                self.done[line["file"]] += 1
                self.errors += "error" in line
                size += len(text)
        return size

    def _write_coco(self, file: IO[str], lines: Iterator[dict[str, Any]]) -> None:
        separator = ""
        file.write("[")
        for image_id, line in enumerate(lines, 1):
            frame = {"frame": line["frame"]} if "frame" in line else {}
            for found in line.get("detections", ()):
                result = {"image_id": image_id, "file_name": line["file"], **frame}
                result["category_id"] = self._labels.index(found["label"]) + 1
                result |= {
                    "bbox": [found["box"][side] for side in _BOX],
                    "score": found["confidence"],
                }
                file.write(separator + json.dumps(result))
                separator = ",\n"
        file.write("]")


def _write_csv(file: IO[str], lines: Iterator[dict[str, Any]]) -> None:
    """A row for each detection. An image with none has one row without a box."""
    writer = csv.DictWriter(file, _CSV_COLUMNS, extrasaction="ignore")
    writer.writeheader()
    for line in lines:
        for found in line.get("detections") or [{}]:
            row = line | found | found.get("box", {})
            writer.writerow({name: _not_a_formula(value) for name, value in row.items()})


def _not_a_formula(value: Any) -> Any:
    risky = isinstance(value, str) and value.lstrip(" ").startswith(
        ("=", "+", "-", "@", "\t", "\r")
    )
    return f"'{value}" if risky else value


def _lock(stream: IO[str], out: Path) -> None:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            stream.close()
            raise OptionError(f"another job is writing {out}") from None
