"""`passerby detect --model person-fast` on video, beside another release: speed and memory."""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import av
import typer

from benchmarks.common import DATA, print_table
from benchmarks.processes import megabytes

CLIPS = DATA / "video" / "one-by-one-person-detection.mp4", DATA / "cameras" / "pets.mp4"


def loop(clip: Path, times: int, looped: Path) -> None:
    """One longer video, without encoding: a leak may well end with each file."""
    with av.open(looped, "w") as output:
        for turn in range(times):
            with av.open(clip) as source:
                stream = source.streams.video[0]
                if not turn:
                    copy = output.add_stream_from_template(stream)
                shift = turn * stream.duration
                for packet in source.demux(stream):
                    if packet.size:
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = copy
                        output.mux(packet)


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(python: Path, video: Path) -> tuple[int, float, float, float]:
    """Frames, frames a second, processor milliseconds a frame, and peak MB. Start-up counts."""
    command = [python, "-m", "passerby", "detect", video, "--model", "person-fast"]
    start, used, peak = time.perf_counter(), processor_seconds(), 0.0
    with tempfile.TemporaryFile() as lines:
        with subprocess.Popen(command, stdout=lines, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                peak = max(peak, megabytes(process.pid, "VmHWM"))
                time.sleep(0.02)
        seconds = time.perf_counter() - start
        assert process.returncode == 0
        lines.seek(0)
        frames = sum(1 for _ in lines)
    return frames, frames / seconds, 1000 * (processor_seconds() - used) / frames, peak


def rows(pythons: dict[str, Path], clips: list[Path], repeats: int) -> Iterator[tuple[Any, ...]]:
    for python in pythons.values():
        measure(python, clips[0])  # compiles the kernels
    with tempfile.TemporaryDirectory() as folder:
        for clip in clips:
            for times in 1, 4:
                loop(clip, times, video := Path(folder, "looped.mp4"))
                turns = [[measure(p, video) for p in pythons.values()] for _ in range(repeats)]
                for name, runs in zip(pythons, zip(*turns, strict=True), strict=True):
                    yield clip.name, name, *map(statistics.median_low, zip(*runs, strict=True))


def main(
    other_python: Annotated[Path, typer.Argument(help="The Python that has the other release.")],
    clip: Annotated[list[Path] | None, typer.Option(help="An MP4 to use instead.")] = None,
    repeats: int = 3,
) -> None:
    print_table(
        ("Video", "Release", "Frames", "A second", "Processor ms a frame", "Peak MB"),
        rows({"other": other_python, "this": Path(sys.executable)}, clip or list(CLIPS), repeats),
    )


if __name__ == "__main__":
    typer.run(main)
