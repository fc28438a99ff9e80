"""`passerby watch`."""

import logging
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..cameras.config import DEFAULT_FPS, CameraSettings
from .applying import described
from .console import prepare_output, progress_bars, report_passed_over


def watch(
    sources: Annotated[
        list[str],
        typer.Argument(
            help="Recordings, folders of them, RTSP or MJPEG URLs, 'webcam', or a cameras.toml."
        ),
    ],
    out: Annotated[Path | None, typer.Option(help="A .jsonl file for the events.")] = None,
    snapshots: Annotated[
        Path | None, typer.Option(help="A folder for the best picture of each visit.")
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(help="A folder for copies of recordings with ids and zones.")
    ] = None,
    fps: Annotated[
        float | None, typer.Option(help=f"Frames to look at each second. Default: {DEFAULT_FPS}.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="A bundled detector, or a model file. Default: person.")
    ] = None,
    min_confidence: Annotated[float | None, described("min_confidence")] = None,
    min_height: Annotated[float | None, described("min_height")] = None,
    max_height: Annotated[float | None, described("max_height")] = None,
    roi: Annotated[str | None, described("roi")] = None,
    labels: Annotated[str | None, described("labels")] = None,
    views: Annotated[str | None, described("views")] = None,
) -> None:
    """Follow visitors in fixed cameras: one JSON line an event. Exit status 1 if a file failed."""
    given = {name: value for name, value in locals().items() if value is not None}
    from ..cameras.lineup import Lineup
    from ..cameras.outputs import Outputs, event_lines
    from ..cameras.session import Session

    options = {name: given[name] for name in given.keys() & CameraSettings.model_fields.keys()}
    lineup = Lineup(sources, options, draw)
    session, signals = Session(lineup, draw), []
    for folder in filter(None, (snapshots, draw)):
        prepare_output(folder / ".passerby")
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    def stop(number: int, _: object) -> None:
        signals.append(number)
        signal.signal(number, signal.SIG_DFL)  # a second one does not wait
        session.stop.set()

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, stop)
    with (
        event_lines(out, live=bool(lineup.live)) as lines,
        progress_bars(wanted=bool(out) or not sys.stdout.isatty()) as progress,
    ):
        outputs = Outputs(lines, snapshots)
        session.run(outputs, progress)
    report_passed_over(lineup.passed_over)
    print(*outputs.summary(lineup.cameras()), sep="\n", file=sys.stderr)
    if signals and not lineup.live:  # it is how live cameras end, but it cuts recordings short
        print("stopped before the end", file=sys.stderr)
        raise typer.Exit(128 + signals[0])
    if outputs.failed:
        raise typer.Exit(1)
