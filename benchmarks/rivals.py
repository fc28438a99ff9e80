"""Accuracy and time beside the neural detectors and OpenCV HOG: one thread, one run.

Needs onnxruntime, openvino and "opencv-python-headless<5". The yardstick's `peers.py` runs the
rivals, and its `score.py` scores everyone.
"""

import importlib
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import typer
from threadpoolctl import threadpool_limits

import passerby
from benchmarks.common import DATA, DETECTORS, MIN_HEIGHTS, NEAR_SETS, print_table, timed

Detect = Callable[[np.ndarray], np.ndarray]  # from BGR to rows of x, y, width, height, score
Results = dict[str, tuple[float, float]]  # each detector's figure and median milliseconds
RATIOS = ("person", "yolox-nano"), ("person", "intel"), ("person-fast", "intel")
TURN = 16  # images that one detector takes in a row


def ours(detector: passerby.Detector, bgr: np.ndarray, **options: Any) -> np.ndarray:
    found = detector.detect(bgr, channel_order="bgr", min_confidence=0, threads=1, **options)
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
    figure = "average_precision" if folder.name in NEAR_SETS else "log_average_miss_rate"
    return {k: (score(truth, found[k])[figure], float(np.median(times[k]))) for k in detectors}


def main(weights: Path, yardstick: Path = DATA.parent / "yardstick", only: str = "") -> None:
    """WEIGHTS is a folder with the networks' files. ONLY names detectors, between commas."""
    sys.dont_write_bytecode = True
    sys.path.append(str(yardstick))
    cv2.setNumThreads(1)
    rivals = {k: make(weights) for k, make in importlib.import_module("peers").PEERS.items()}
    models = {name: (passerby.load(name), None) for name in DETECTORS}
    models["walkers"] = models["person"][0], "whole-body"
    results = {}
    for name in *NEAR_SETS, *MIN_HEIGHTS:
        own = {
            k: partial(ours, model, views=views, min_height=MIN_HEIGHTS.get(name, 50))
            for k, (model, views) in models.items()
        }
        racing = {k: v for k, v in (own | rivals).items() if not only or k in only.split(",")}
        with threadpool_limits(1):
            results[name] = race(racing, DATA / "people" / name)
    print_table(
        ("Average precision or miss rate, % / ms", *results),
        ((k, *("{:.1f} / {:.2f}".format(*r[k]) for r in results.values())) for k in racing),
    )
    print_table(
        ("Time over the rival's", *results),
        (
            (f"{k} over {rival}", *(f"{r[k][1] / r[rival][1]:.2f}" for r in results.values()))
            for k, rival in RATIOS
            if k in racing and rival in racing
        ),
    )


if __name__ == "__main__":
    typer.run(main)
