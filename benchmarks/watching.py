"""What `passerby watch` costs on one core, decoding included, from short recordings."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import typer

import passerby
from benchmarks.common import DATA, print_table
from passerby.app.cameras.config import DEFAULT_FPS, CameraSettings
from passerby.app.cameras.watcher import Watcher
from passerby.video import Frame, read_video

SCENES = {
    "People all the time": DATA / "cameras" / "pets.mp4",
    "A swaying tree": DATA / "cameras" / "empty-swaying-tree.mp4",
    "A road with traffic": DATA / "cameras" / "empty-highway.mp4",
}
BITS_A_PIXEL = 0.08  # 4 Mbit/s for 1080p at 25 frames a second, as network cameras send


def record(path: Path, pictures: Iterator[Any], size: tuple[int, int], rate: int) -> Path:
    """RGB pictures, encoded as a network camera would: H.264 with no B-frames."""
    with av.open(path, "w") as output:
        options = {"preset": "superfast", "bf": "0", "g": str(2 * rate)}
        stream = output.add_stream("libx264", rate, options)
        stream.codec_context.width, stream.codec_context.height = size
        stream.codec_context.bit_rate = round(BITS_A_PIXEL * size[0] * size[1] * 25)
        for picture in pictures:
            frame = av.VideoFrame.from_ndarray(cv2.resize(picture, size), "rgb24")
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path


def replayed(clip: Path, rate: int, seconds: float) -> Iterator[Any]:
    """The clip's pictures at another rate and the same speed. Neighbours are blended."""
    frames = (each for each in read_video(clip) if isinstance(each, Frame))
    before, after = islice(frames, 2)
    for number in range(round(rate * seconds)):
        while after.time < number / rate:
            before, after = after, next(frames)
        share = (number / rate - before.time) / (after.time - before.time)
        yield cv2.addWeighted(before.rgb(), 1 - share, after.rgb(), share, 0)


def still(rate: int, seconds: float) -> Iterator[Any]:
    """One picture with a sensor's noise."""
    picture = next(replayed(SCENES["A swaying tree"], rate, seconds))
    for _ in range(round(rate * seconds)):
        noise = cv2.randn(np.empty(picture.shape, np.int16), (0,) * 3, (3,) * 3)
        yield cv2.add(picture, noise, dtype=cv2.CV_8U)


def processor_seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def decode(path: Path) -> None:
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for _ in container.decode(video=0):
            pass


def watch(path: Path, detector: passerby.Detector, settle: float) -> float:
    """Processor seconds for each second of the recording, after the first `settle`."""
    watcher, marks = Watcher("camera", CameraSettings(), detector, None), []
    for frame in read_video(path, DEFAULT_FPS):
        assert isinstance(frame, Frame)
        watcher.look(frame, frame.time)
        if frame.time >= settle:
            marks.append((time.process_time(), frame.time))
    return (marks[-1][0] - marks[0][0]) / (marks[-1][1] - marks[0][1])


def main(seconds: float = 10, settle: float = 2, model: str = "person") -> None:
    """A camera's first seconds, in which it learns the scene, say nothing about an hour."""
    cv2.setNumThreads(1)
    detector, cameras, hours = passerby.load(model), [], []
    scenes = {scene: partial(replayed, clip) for scene, clip in SCENES.items()}
    with tempfile.TemporaryDirectory() as folder:

        def made(clip: Callable[[int, float], Any], size: tuple[int, int], rate: int) -> Path:
            return record(Path(folder, "made.mp4"), clip(rate, seconds), size, rate)

        watch(made(scenes["People all the time"], (640, 360), 5), detector, 0)  # loads kernels
        for scene, clip in (scenes | {"Nothing moves": still}).items():
            loads = [watch(made(clip, (1280, 720), rate), detector, settle) for rate in (5, 25)]
            cameras.append((scene, *(1 / load for load in loads)))
            recording = made(clip, (1920, 1080), 25)
            alone = processor_seconds(decode, recording) / seconds
            whole = watch(recording, detector, settle)
            hours.append((scene, 60 * alone, 60 * whole, f"{whole / alone:.2f}"))
    print_table(("720p cameras on one core", "That send 5 frames a second", "25"), cameras)
    print_table(("An hour of 1080p", "Minutes to decode", "Minutes to watch", "Ratio"), hours)


if __name__ == "__main__":
    typer.run(main)
