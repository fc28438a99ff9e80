"""The `passerby` command."""

import io
import os
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import cv2
import typer

from passerby import PasserbyError

from . import applying, evaluating, inspecting, serving, training, watching

app = typer.Typer(
    help="Find people in images on a plain CPU, or learn an object of your own.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    serving.serve,
    watching.watch,
    applying.detect,
    applying.classify,
    inspecting.inspect,
    training.train,
    evaluating.evaluate,
    serving.models,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(version("passerby"))
        raise typer.Exit


@app.callback()
def _common(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    # Passerby's own threads fill the cores; OpenCV's would only compete with them.
    cv2.setNumThreads(1)
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # a damaged video gets our own message


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so files are closed
    if isinstance(sys.stdout, io.TextIOWrapper):  # labels may not fit the console's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="passerby")
    except (PasserbyError, OSError) as error:
        print(f"passerby: {error}", file=sys.stderr)
        sys.exit(2)
