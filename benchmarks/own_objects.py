"""Training with default options on BCCD, beside dlib, and on 1,000 small images."""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import typer

import passerby
from benchmarks.common import DATA, median_ms, print_table
from benchmarks.processes import run
from passerby.boxes import Scored, from_xywh, ious, to_xyxy
from passerby.datasets import read_dataset
from passerby.datasets.dataset import Dataset
from passerby.evaluation.reports import detection_report
from passerby.evaluation.running import Found, detect_scenes
from passerby.images import read_rgb

BCCD_SIZE = np.array([640, 480])
DLIB_C = 5  # as in dlib's own example


def row(name: str, test: Dataset, found: Found, seconds: float, ms: float) -> tuple[Any, ...]:
    report = detection_report(test, found)[0]
    parts = *(report["classes"][label] for label in test.labels), report
    return name, *(f"{part['average_precision_50']:.3f}" for part in parts), round(seconds), ms


def ours(method: str, test: Dataset, folder: Path) -> tuple[Any, ...]:
    out = folder / "cells.safetensors"
    seconds, _ = run("train", DATA / "bccd", "--out", out, "--method", method)
    detector, images = passerby.load(out), [read_rgb(scene.path) for scene in test.scenes]
    ms = median_ms(partial(detector.detect, threads=1), images)
    return row(f"Passerby, {method}", test, detect_scenes(detector, test.scenes), seconds, ms)


def dlib(python: Path, train: Dataset, test: Dataset) -> tuple[Any, ...]:
    found, seconds, ms = {}, 0.0, 0.0
    for class_id, label in enumerate(train.labels):
        objects = [scene.objects(class_id) for scene in train.scenes]
        sizes = np.concatenate(objects)[:, 2:]
        aspect = np.median(sizes[:, 0] / sizes[:, 1])
        area = min(np.quantile(sizes.prod(axis=1), 0.03), 80 * 80)
        # dlib refuses boxes that its window cannot match, so all get its shape and least size,
        # and lie inside the image.
        for boxes in objects:
            sides = np.sqrt(boxes[:, 2:].prod(axis=1, keepdims=True).clip(area))
            boxes[:, 2:] = sides * np.sqrt([aspect, 1 / aspect])
            boxes[:, :2] = boxes[:, :2].clip(boxes[:, 2:] / 2, BCCD_SIZE - boxes[:, 2:] / 2 - 1)
        # It also refuses two that fall on one window.
        objects = [boxes[~np.tril(ious(boxes, boxes) > 0.5, -1).any(axis=1)] for boxes in objects]
        job = {
            "train": [str(scene.path) for scene in train.scenes],
            "boxes": [to_xyxy(boxes).round().astype(int).tolist() for boxes in objects],
            "test": [str(scene.path) for scene in test.scenes],
            "window_area": int(area),
            "c": DLIB_C,
        }
        command = [python, Path(__file__).with_name("dlib_rival.py")]
        report = json.loads(subprocess.check_output(command, input=json.dumps(job).encode()))
        tables = (np.array(rows).reshape(-1, 5) for rows in report["found"])
        found[label] = [Scored(from_xywh(table[:, :4]), table[:, 4]) for table in tables]
        seconds, ms = seconds + report["seconds"], ms + np.median(report["ms"])
    return row("dlib", test, found, seconds, ms)


def small_images(train: Dataset, folder: Path) -> Path:
    """A YOLO set of 1,000 grey crops: red cells that fill theirs, and places without one."""
    class_id, rng, counts = train.labels.index("RBC"), np.random.default_rng(0), [0, 0]
    for scene in train.scenes:
        grey = cv2.imread(str(scene.path), cv2.IMREAD_GRAYSCALE)
        cells = scene.objects(class_id)
        for x, y, width, height in cells[:3]:
            for is_cell, centre in enumerate((rng.choice([-50, 50], 2) + np.array([x, y]), (x, y))):
                if counts[is_cell] < 500:
                    crop = cv2.getRectSubPix(grey, (int(width), int(height)), tuple(centre))
                    path = folder / f"{is_cell}-{counts[is_cell]}.png"
                    cv2.imwrite(str(path), cv2.resize(crop, (48, 48), interpolation=cv2.INTER_AREA))
                    path.with_suffix(".txt").write_text("0 0.5 0.5 1 1" * is_cell)
                    counts[is_cell] += 1
    return folder


def main(dlib_python: Path, methods: str = "sp-cov,cascade") -> None:
    """DLIB_PYTHON is an interpreter that has dlib."""
    cv2.setNumThreads(1)
    train, test = read_dataset(DATA / "bccd"), read_dataset(DATA / "bccd", "test")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        works = [partial(ours, method, test, folder) for method in methods.split(",")]
        print_table(
            ("AP at IoU 0.5", *test.labels, "mean", "Training, s", "Detection, ms"),
            (work() for work in (*works, partial(dlib, dlib_python, train, test))),
        )
        seconds, peak = run("train", small_images(train, folder), "--out", folder / "a.safetensors")
    print(f"\n1,000 small images: {seconds:.0f} s, {peak:.0f} MB")


if __name__ == "__main__":
    typer.run(main)
