"""`Camera` beside two networks with ByteTrack: tracks, false visits, time and line counts.

One thread and default settings. Needs onnxruntime, openvino and trackers. The yardstick's
`peers.py` runs the networks, and its `tracks.py` scores everyone.
"""

import importlib
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import batched, islice, pairwise
from pathlib import Path

import cv2
import numpy as np
import supervision
import typer
from threadpoolctl import threadpool_limits
from trackers import ByteTrackTracker

import passerby
from benchmarks.common import DATA, print_table, timed
from passerby.video import Frame, read_video

Detect = Callable[[np.ndarray], np.ndarray]  # from BGR to rows of x, y, width, height, score
Clip = Iterable[tuple[np.ndarray, float]]  # BGR frames and their times

CAMERAS = DATA / "cameras"
PETS, PORCH, TREE, STILL = "pets.mp4", "porch-visitor.mkv", "empty-swaying-tree.mp4", "still 1080p"
EMPTY = "empty-highway.mp4", "empty-palm.avi", "empty-shaking.mp4", TREE
LINES = {
    "west": ((250, 0), (250, 576)),
    "east": ((600, 0), (600, 576)),
    "near": ((0, 380), (768, 380)),
}
THRESHOLDS = 0.3, 0.5, 0.6, 0.7, 0.75, 0.8  # each network gets the one with its best MOTA
TURN = 16  # frames that one contender takes in a row


@dataclass
class Run:
    """What one contender made of one clip."""

    times: list[float] = field(default_factory=list)  # of the frames
    ms: list[float] = field(default_factory=list)
    found: list = field(default_factory=list)


class Gated:
    """A network that runs only if a small copy of the frame differs from the last that it saw."""

    def __init__(self, detect: Detect) -> None:
        self._detect, self._seen, self._found = detect, None, np.empty((0, 5))

    def __call__(self, bgr: np.ndarray) -> np.ndarray:
        small = cv2.blur(cv2.cvtColor(cv2.resize(bgr, (160, 120)), cv2.COLOR_BGR2GRAY), (3, 3))
        if self._seen is None or np.count_nonzero(cv2.absdiff(small, self._seen) > 15) > 10:
            self._seen, self._found = small, self._detect(bgr)
        return self._found


def recorded(name: str) -> Iterator[tuple[np.ndarray, float]]:
    for frame in read_video(CAMERAS / name):
        if isinstance(frame, Frame):
            yield cv2.cvtColor(frame.rgb(), cv2.COLOR_RGB2BGR), frame.time


def still() -> Iterator[tuple[np.ndarray, float]]:
    """Two minutes of one enlarged frame with sensor noise, at 5 frames a second."""
    scene, rng = cv2.resize(next(recorded(TREE))[0], (1920, 1080)), np.random.default_rng(0)
    noise = rng.normal(0, 4, (2 * 1080, 1920, 3)).round().astype(np.int16)
    for k, top in enumerate(rng.integers(0, 1080, 600)):
        yield cv2.add(scene, noise[top : top + 1080], dtype=cv2.CV_8U), k / 5


def race(camera: passerby.Camera, networks: dict[str, Detect], clip: Clip) -> dict[str, Run]:
    """The contenders take short turns, so that a drift in the machine's speed hits all alike."""

    def ours(bgr: np.ndarray, time: float) -> tuple[passerby.Detections, list[passerby.Event]]:
        return camera.update(bgr, time, channel_order="bgr"), camera.events

    networks = networks | {"intel, on frames that changed": Gated(networks["intel"])}
    contenders = {"Camera": ours} | {k: lambda bgr, _, f=f: f(bgr) for k, f in networks.items()}
    runs = {name: Run() for name in contenders}
    for turn in batched(clip, TURN, strict=False):
        for name, work in contenders.items():
            for bgr, time in turn:
                found, ms = timed(work, bgr, time)
                runs[name].times.append(time)
                runs[name].ms.append(ms)
                runs[name].found.append(found)
    return runs


def tracks_of(run: Run, threshold: float | None) -> np.ndarray:
    """Rows of frame (from 1), id, x, y, width and height. With a threshold, by ByteTrack."""
    if threshold is None:
        frames = [(found.track_id, found.xywh) for found, _ in run.found]
    else:
        frames = list(byte_tracked(run, threshold))
    rows = [
        (number, track_id, *box)
        for number, (ids, boxes) in enumerate(frames, 1)
        for track_id, box in zip(ids, boxes, strict=True)
        if track_id >= 0
    ]
    return np.array(rows).reshape(-1, 6)


def byte_tracked(run: Run, threshold: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    tracker = ByteTrackTracker(
        frame_rate=(len(run.times) - 1) / run.times[-1],
        track_activation_threshold=threshold,
        high_conf_det_threshold=threshold,
    )
    for rows in run.found:
        rows = rows[rows[:, 4] > 0.1]
        xyxy = supervision.xywh_to_xyxy(rows[:, :4])
        tracked = tracker.update(supervision.Detections(xyxy, confidence=rows[:, 4]))
        yield tracked.tracker_id, supervision.xyxy_to_xywh(tracked.xyxy)


def accuracy(name: str, runs: dict[str, dict[str, Run]], truth: np.ndarray) -> tuple:
    score = importlib.import_module("tracks").score_tracks
    thresholds = (None,) if name == "Camera" else THRESHOLDS
    scores = {t: score(truth, tracks_of(runs[PETS][name], t)) for t in thresholds}
    best = max(scores, key=lambda threshold: scores[threshold]["mota"])
    false = sum(len(set(tracks_of(runs[clip][name], best)[:, 1])) for clip in EMPTY)
    porch = tracks_of(runs[PORCH][name], best)
    first = runs[PORCH][name].times[int(porch[0, 0]) - 1] if len(porch) else "never"
    return name, scores[best]["mota"], scores[best]["idf1"], false, len(set(porch[:, 1])), first


def labelled_crossings(truth: np.ndarray, beyond: float) -> Counter:
    """Every step of a label's feet over a line, by `beyond` pixels. Lines run from edge to edge."""
    counts: Counter = Counter()
    for person in np.unique(truth[:, 1]):
        boxes = truth[truth[:, 1] == person, 2:]
        feet = boxes[:, :2] + boxes[:, 2:] * (0.5, 1)
        for name, (start, end) in LINES.items():
            axis = 0 if start[0] == end[0] else 1
            offsets = feet[:, axis] - start[axis]
            for before, after in pairwise((offsets[abs(offsets) >= beyond] > 0).tolist()):
                counts[name, (("left", "right"), ("up", "down"))[axis][after]] += before != after
    return counts


def main(weights: Path, model: str = "person", yardstick: Path = DATA.parent / "yardstick") -> None:
    """WEIGHTS is a folder with yolox_nano.onnx and the two files of person-detection-0200."""
    sys.dont_write_bytecode = True
    sys.path.append(str(yardstick))
    cv2.setNumThreads(1)
    peers, detector = importlib.import_module("peers").PEERS, passerby.load(model)
    networks = {name: peers[name](weights) for name in ("intel", "yolox-nano")}
    passerby.Camera(detector).warm_up()
    clips = {name: recorded(name) for name in (PETS, PORCH, *EMPTY)} | {STILL: still()}
    with threadpool_limits(1):
        race(passerby.Camera(detector), networks, islice(recorded(PETS), 3))
        runs = {
            name: race(
                passerby.Camera(detector, lines=LINES if name == PETS else {}), networks, clip
            )
            for name, clip in clips.items()
        }
    truth = np.loadtxt(CAMERAS / "pets.txt", delimiter=",", usecols=range(6))
    print_table(
        ("", "MOTA", "IDF1", "visits in the empty clips", "on the porch", "the first after, s"),
        (accuracy(name, runs, truth) for name in runs[PETS]),
    )
    means = {clip: {name: np.mean(run.ms) for name, run in runs[clip].items()} for clip in clips}
    print_table(
        ("mean ms (over intel's), without ByteTrack", *runs[PETS]),
        (
            (clip, *(f"{ms:.2f} ({ms / row['intel']:.2f})" for ms in row.values()))
            for clip, row in means.items()
        ),
    )
    events = (event for _, events in runs[PETS]["Camera"].found for event in events)
    every, clear = labelled_crossings(truth, 0), labelled_crossings(truth, 5)
    counted = Counter((event.line, event.direction) for event in events)
    print_table(
        ("line", "direction", "labels", "labels, 5 px past the line", "Camera"),
        ((*key, every[key], clear[key], counted[key]) for key in sorted(every)),
    )


if __name__ == "__main__":
    typer.run(main)
