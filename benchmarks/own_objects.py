"""Training with default options on faces, raccoons, number plates and blood cells.

SETS is a folder with `faces` (examples/faces of davisking/dlib), `raccoons`
(datitran/raccoon_dataset) and `plates` (AbdulQayyumAhmed/NUMBER-PLATE-DETECTOR).
"""

import csv
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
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
from passerby.datasets.scenes import upright_scenes
from passerby.evaluation.reports import detection_report
from passerby.evaluation.running import Found, by_label, run_detector
from passerby.images import read_rgb

BCCD_SIZE = np.array([640, 480])
DLIB_C = 5  # as in dlib's own example
UNRELATED_PHOTOS = 200  # of each kind

Row = tuple[Any, ...]


def splits(name: str, sets: Path) -> tuple[Dataset, Dataset]:
    """Each set's own training and test images."""
    if name == "faces":
        return read_dataset(sets / name / "training.xml"), read_dataset(sets / name / "testing.xml")
    if name == "plates":
        return read_dataset(sets / name), read_dataset(sets / name, "valid")
    if name == "bccd":
        return read_dataset(DATA / name), read_dataset(DATA / name, "test")
    whole = read_dataset(sets / name)
    with (sets / name / "data" / "test_labels.csv").open() as file:
        tested = {line["filename"] for line in csv.DictReader(file)}
    train, test = (
        replace(whole, scenes=[s for s in whole.scenes if (s.path.name in tested) == side])
        for side in (False, True)
    )
    return train, test


def unrelated(folder: Path, within: str = "") -> list[Path]:
    """Photos without people. The odd ones are left out: defaults were chosen on those."""
    scenes = [scene for scene in read_dataset(folder).scenes if not len(scene.boxes)]
    return sorted(scene.path for scene in scenes if within in scene.path.as_posix())[::2][
        :UNRELATED_PHOTOS
    ]


def precisions(report: dict[str, Any]) -> str:
    each = [
        f"{label} {row['average_precision_50']:.3f}" for label, row in report["classes"].items()
    ]
    return f"{report['average_precision_50']:.3f}" + f" ({', '.join(each)})" * (len(each) > 1)


def ours(method: str, train: Dataset, test: Dataset, others: list[list[Path]]) -> Row:
    wall, cpu = time.perf_counter(), time.process_time()
    detector = passerby.train(train, method=method)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    assert isinstance(detector, passerby.Detector)
    found = by_label(run_detector(detector, test.scenes), detector.labels, "confidence")
    report, detect = detection_report(test, found)[0], partial(detector.detect, threads=1)
    return (
        precisions(report),
        round(wall),
        round(cpu),
        median_ms(detect, [read_rgb(scene.path) for scene in test.scenes]),
        *(f"{report['at_default'][figure]:.0%}" for figure in ("recall", "precision")),
        ", ".join(f"{np.mean([len(detect(path)) > 0 for path in paths]):.1%}" for paths in others),
        "; ".join(
            f"{each.min_height:g} px: {', '.join(view.name for view in each.views)}"
            for each in detector.classes
        ),
    )


def dlib(python: Path, train: Dataset, test: Dataset) -> Row:
    found: Found = {}
    seconds, ms = 0.0, 0.0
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
    return precisions(detection_report(test, found)[0]), round(seconds), "", ms, "", "", "", ""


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


def main(
    sets: Path,
    only: str = "faces,raccoons,plates,bccd,crops",
    methods: str = "sp-cov",
    scenes: Path | None = None,
    dlib_python: Path | None = None,
) -> None:
    """--scenes has more unrelated photos, beside the houses. --dlib-python can import dlib."""
    cv2.setNumThreads(1)
    names = only.split(",")
    others = [
        unrelated(DATA / "people" / "train", "/houses/"),
        *([unrelated(scenes)] if scenes else []),
    ]

    def rows() -> Iterator[Row]:
        for name in (name for name in names if name != "crops"):
            train, test = map(upright_scenes, splits(name, sets))
            for method in methods.split(","):
                yield name, method, *ours(method, train, test, others)
            if dlib_python and name == "bccd":
                yield name, "dlib", *dlib(dlib_python, train, test)

    costs = "Training, s", "CPU, s", "Detection, ms"
    at_default = "Recall", "Precision", "Unrelated photos with a box"
    print_table(("Set", "Method", "AP at IoU 0.5", *costs, *at_default, "Views"), rows())
    if "crops" in names:
        with tempfile.TemporaryDirectory() as folder:
            crops = small_images(read_dataset(DATA / "bccd"), Path(folder))
            seconds, peak = run("train", crops, "--out", crops / "a.safetensors")
        print(f"\n1,000 small images: {seconds:.0f} s, {peak:.0f} MB")


if __name__ == "__main__":
    typer.run(main)
