"""Where a job's results go, and how an interrupted job picks them up again.

Results are always written as JSON Lines. COCO results and CSV are made from the lines once all are
there.
"""

import json
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from passerby import OptionError
from passerby.files import replacing

from .exports import write_coco, write_csv
from .inputs import Source
from .journal import Journal, version_of
from .provenance import has_receipt, refuse_foreign, write_receipt


class Results:
    """Lines for standard output."""

    def __init__(self) -> None:
        self.errors = 0
        self._noticed = False

    def resume(
        self, sources: Sequence[Source], is_drawn: Callable[[Source], bool], *, whole_files: bool
    ) -> Counter[Source]:
        """How many lines of an earlier run still hold, for each of the first sources."""
        return Counter()

    def write(self, source: Source, line: dict[str, Any]) -> None:
        self._note(line)
        print(json.dumps(line), flush=True)

    def finish(self) -> None:
        """Every line is there."""

    def close(self) -> None:
        """The run is over, finished or not."""

    def _note(self, line: dict[str, Any]) -> None:
        self.errors += "error" in line
        if "notice" in line and not self._noticed:
            self._noticed = True
            print(
                f"{line['file']}: {line['notice']} (see `notice` in the results)", file=sys.stderr
            )


class ResultsFile(Results):
    def __init__(
        self, out: Path, job: dict[str, Any], labels: tuple[str, ...], restart: bool
    ) -> None:
        super().__init__()
        self._out, self._format, self._labels = out, out.suffix.lower(), labels
        if self._format not in (".jsonl", ".json", ".csv"):
            raise OptionError(f"--out: the name must end in .jsonl, .json (COCO) or .csv: {out}")
        self._exported = self._format != ".jsonl"
        if self._exported:
            refuse_foreign(out, has_receipt)
        lines = out.with_name(f"{out.name}.partial.jsonl") if self._exported else out
        self._journal = Journal(out.with_name(f"{out.name}.job"), lines, job, restart)

    def resume(
        self, sources: Sequence[Source], is_drawn: Callable[[Source], bool], *, whole_files: bool
    ) -> Counter[Source]:
        """The lines hold up to the first input that is new, changed, gone or lacks its picture.

        With `whole_files` the last input's lines go too, since it may be unfinished.
        """
        kept: Counter[Source] = Counter()
        earlier = groupby(self._journal.entries(), lambda entry: entry.version)
        for source, (version, entries) in zip(sources, earlier, strict=False):
            if version != version_of(source):
                break
            failed = Counter("error" in json.loads(entry.text) for entry in entries)
            if failed[False] and not is_drawn(source):
                break
            kept[source] = failed.total()
        if whole_files and kept:
            kept.popitem()
        self._journal.keep(kept.total())
        for entry in self._journal.entries():
            self._note(json.loads(entry.text))
        return kept

    def write(self, source: Source, line: dict[str, Any]) -> None:
        self._note(line)
        self._journal.add(source, json.dumps(line).encode() + b"\n")

    def finish(self) -> None:
        self._journal.sync()
        if self._exported:
            self._export()
        else:
            write_receipt(self._out, self._out)
        self.close()
        if self._exported:
            self._journal.lines.unlink()
        self._journal.path.unlink()

    def close(self) -> None:
        self._journal.close()

    def _note(self, line: dict[str, Any]) -> None:
        super()._note(line)
        if "error" in line:
            print(f"{line['file']}: {line['error']}", file=sys.stderr)

    def _export(self) -> None:
        encoding = "utf-8-sig" if self._format == ".csv" else "utf-8"  # Excel needs the mark
        with replacing(self._out) as partial:
            with (
                partial.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
                self._journal.lines.open("rb") as lines,
            ):
                if self._format == ".csv":
                    write_csv(file, map(json.loads, lines))
                else:
                    write_coco(file, map(json.loads, lines), self._labels)
            refuse_foreign(self._out, has_receipt)
            write_receipt(self._out, partial)
