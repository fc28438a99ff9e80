"""Every bundled model's time through the library, HTTP and the command line, from a JPEG."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import typer
from threadpoolctl import threadpool_limits

import passerby
from benchmarks.common import CLASSIFIERS, DETECTORS, median_ms, print_table
from benchmarks.processes import Client, run, serving
from benchmarks.scenes import SOURCES, scene
from passerby.images import read_rgb

SIZES = (320, 320, 1), (640, 480, 1), (1920, 1080, 1), (4000, 3000, 3)


def through_each(name: str, client: Client, folder: Path) -> Iterator[tuple[Any, ...]]:
    verb = "detect" if name in DETECTORS else "classify"
    library = getattr(passerby.load(name), verb)
    http = partial(client.ask, f"/{verb}?model={name}")
    for interface in "library", "HTTP", "command":
        cells = []
        for size in SIZES:
            times = []
            for kind in SOURCES:
                (file := folder / "image.jpg").write_bytes(image := scene(kind, *size))
                if interface == "command":
                    times.append(f"{1000 * run(verb, file, '--model', name)[0]:.0f}")
                else:
                    work = library if interface == "library" else http
                    times.append(f"{median_ms(work, [image] * (40 if size[0] < 999 else 7)):.1f}")
            cells.append(" / ".join(times))
        yield f"`{name}`", interface, *cells


def savings() -> Iterator[tuple[str, float]]:
    detect, frame = passerby.load("person").detect, read_rgb(scene("crowded", 1920, 1080))
    for name, image, options in (
        ("1080p, one thread", frame, {}),
        ("two threads", frame, {"threads": 2}),
        ("`min_height=100`", frame, {"min_height": 100}),
        ("`roi` of a quarter", frame, {"roi": (0, 0, 960, 540)}),
        ("ten times the pixels", read_rgb(scene("crowded", 6072, 3415)), {"min_height": 50}),
    ):
        yield name, median_ms(partial(detect, **{"threads": 1} | options), [image] * 9)


def main() -> None:
    cv2.setNumThreads(1)
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder, serving() as (port, _):
        client, names = Client(port), DETECTORS + CLASSIFIERS
        print_table(
            ("ms, empty / crowded", "Through", *(f"{w}x{h}" for w, h, _ in SIZES)),
            (row for name in names for row in through_each(name, client, Path(folder))),
        )
        print_table(("`person`, crowded, decoded", "ms"), savings())


if __name__ == "__main__":
    typer.run(main)
