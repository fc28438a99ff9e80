"""Miss rate and time beside OpenCV HOG, FastestDet and YOLOX-nano: one thread, one run.

Needs onnxruntime and "opencv-python-headless<5". The yardstick's `peers.py` runs the rivals, and
its `score.py` scores everyone.
"""

import importlib
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import typer
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter
from threadpoolctl import threadpool_limits

import passerby
from benchmarks.common import DATA, DETECTORS, FIGURES, MIN_HEIGHTS, print_table, timed
from passerby.evaluation.plots import save

Detect = Callable[[np.ndarray], np.ndarray]  # from BGR to rows of x, y, width, height, score
Results = dict[str, tuple[float, float]]  # each detector's miss rate and median milliseconds
TURN = 16  # images that one detector takes in a row


def ours(detector: passerby.Detector, min_height: float, bgr: np.ndarray) -> np.ndarray:
    found = detector.detect(
        bgr, channel_order="bgr", min_height=min_height, min_confidence=0, threads=1
    )
    return np.column_stack([found.xywh, found.score])


def race(detectors: dict[str, Detect], folder: Path) -> Results:
    """The detectors take short turns, so that a drift in the machine's speed hits all alike."""
    truth = json.loads((folder / "annotations.json").read_text())
    found: dict[str, list[dict]] = {name: [] for name in detectors}
    times: dict[str, list[float]] = {name: [] for name in detectors}
    for start in range(0, len(truth["images"]), TURN):
        entries = truth["images"][start : start + TURN]
        images = {entry["id"]: cv2.imread(str(folder / entry["file_name"])) for entry in entries}
        for name, detect in detectors.items():
            for image_id, bgr in images.items():
                rows, ms = timed(detect, bgr)
                times[name].append(ms)
                found[name] += [
                    {"image_id": image_id, "category_id": 1, "bbox": row[:4], "score": row[4]}
                    for row in rows.tolist()
                ]
    score = importlib.import_module("score").score
    return {
        name: (score(truth, found[name])["log_average_miss_rate"], float(np.median(times[name])))
        for name in detectors
    }


def plot(results: dict[str, Results]) -> None:
    figure = Figure((11, 3.8), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True)
    for axes, (title, points) in zip(panels, results.items(), strict=True):
        for (name, (miss, ms)), marker in zip(points.items(), "osDv^P", strict=True):
            colour = "tab:blue" if name in DETECTORS else "tab:orange"
            axes.plot(ms, miss, marker, color=colour, markersize=8, label=name)
        axes.set(xscale="log", yscale="log", title=title, xlabel="median ms, one thread")
        axes.set(xlim=(0.8, 200), ylim=(5, 100), yticks=(5, 10, 20, 50, 100))
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter(ScalarFormatter())
            axis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("log-average miss rate, %")
    panels[-1].legend(loc="lower right")
    save(figure, FIGURES / "rivals.png")


def main(weights: Path, yardstick: Path = DATA.parent / "yardstick", draw: bool = True) -> None:
    """WEIGHTS is a folder with FastestDet.onnx and yolox_nano.onnx."""
    sys.dont_write_bytecode = True
    sys.path.append(str(yardstick))
    cv2.setNumThreads(1)
    rivals = {k: make(weights) for k, make in importlib.import_module("peers").PEERS.items()}
    models, results = {name: passerby.load(name) for name in DETECTORS}, {}
    for name, min_height in MIN_HEIGHTS.items():
        own = {k: partial(ours, model, min_height) for k, model in models.items()}
        with threadpool_limits(1):
            results[name] = points = race(own | rivals, DATA / "people" / name)
        print_table(
            (name, "miss, %", "ms", *(f"time over {rival}'s" for rival in rivals)),
            (
                (k, miss, f"{ms:.2f}", *(f"{ms / points[rival][1]:.3f}" for rival in rivals))
                for k, (miss, ms) in points.items()
            ),
        )
    if draw:
        plot(results)


if __name__ == "__main__":
    typer.run(main)
