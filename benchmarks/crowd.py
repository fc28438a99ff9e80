"""`person` on a 1080p scene of 150 people, on one thread, in turns with another release."""

import statistics
import subprocess
import sys
from pathlib import Path

import typer

from benchmarks.common import print_table
from benchmarks.scenes import scene

TIMING = """
import sys, timeit, cv2, passerby.images
cv2.setNumThreads(1)
person, image = passerby.load(), passerby.images.read_rgb(sys.stdin.buffer.read())
detect = lambda: person.detect(image, threads=1, **dict(word.split("=") for word in sys.argv[1:]))
print(len(detect()), 1000 * sorted(timeit.repeat(detect, number=1, repeat=5))[2])
"""


def main(other_python: Path, turns: int = 3) -> None:
    """OTHER_PYTHON is an interpreter that has the other release."""
    commands = {
        "The other release": [other_python, "-P", "-c", TIMING],
        "This one": [sys.executable, "-P", "-c", TIMING],
        "This one, walkers only": [sys.executable, "-P", "-c", TIMING, "views=whole-body"],
    }
    image = scene("crowded", 1920, 1080)
    runs = [
        [subprocess.check_output(command, input=image).split() for command in commands.values()]
        for _ in range(turns)
    ]
    print_table(
        ("150 people at 1080p", "Boxes", "ms"),
        (
            (name, int(own[0][0]), statistics.median(float(ms) for _, ms in own))
            for name, own in zip(commands, zip(*runs, strict=True), strict=True)
        ),
    )


if __name__ == "__main__":
    typer.run(main)
