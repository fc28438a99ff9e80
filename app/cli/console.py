"""What the commands show on standard error while they work."""

import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from passerby import OptionError
from passerby.progress import Progress

_QUIET_SECONDS = 10  # between lines, where there is no terminal to redraw
_NAMES_SHOWN = 5


@contextmanager
def progress_bars(*, wanted: bool = True) -> Iterator[Progress]:
    if not (wanted and sys.stderr.isatty()):
        yield _ProgressLines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeRemainingColumn
    from rich.progress import Progress as Bars

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    remaining = TimeRemainingColumn(elapsed_when_finished=True)
    with Bars(*columns, remaining, console=Console(stderr=True), redirect_stdout=False) as bars:
        shown = {}

        def report(task: str, done: int, total: int) -> None:
            if task not in shown:
                shown[task] = bars.add_task(task)
            bars.update(shown[task], completed=done, total=total)
            if done == total:
                bars.remove_task(shown.pop(task))

        yield report


class _ProgressLines:
    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, task: str, done: int, total: int) -> None:
        if time.monotonic() - self._last > _QUIET_SECONDS:
            self._last = time.monotonic()
            print(f"{task}: {done} of {total}", file=sys.stderr)


def report_passed_over(passed_over: Mapping[str, Sequence[Path]]) -> None:
    """A line for each reason, with the count and the first names."""
    for reason, paths in passed_over.items():
        names = ", ".join(map(str, paths[:_NAMES_SHOWN])) + ", ..." * (len(paths) > _NAMES_SHOWN)
        print(f"passed over {len(paths)} ({reason}): {names}", file=sys.stderr)


def prepare_output(path: Path, *inputs: Path | None) -> None:
    """Fail now, and not after minutes of work, if `path` must not or cannot be written."""
    if path.is_dir():
        raise OptionError(f"{path} is a folder: name a file")
    if path.exists() and any(given and given.exists() and path.samefile(given) for given in inputs):
        raise OptionError(f"{path} is an input, so it is not overwritten")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise OptionError(f"cannot write to {path.parent}")
