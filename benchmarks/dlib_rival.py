"""dlib's side of `own_objects`. It runs in an interpreter that has dlib, without Passerby.

Reads {"train": [[path, boxes]], "test": [path]} for one class, and writes what it measured.
"""

import json
import sys
import time

import dlib

C_VALUES = 1, 5, 25


def main() -> None:
    job = json.load(sys.stdin)
    images = [dlib.load_rgb_image(path) for path, _ in job["train"]]
    boxes = [[dlib.rectangle(*box) for box in listed] for _, listed in job["train"]]
    options = dlib.simple_object_detector_training_options()
    options.add_left_right_image_flips, options.num_threads = True, 2
    options.C, options.detection_window_size = job["c"], job["window_area"]
    start = time.perf_counter()
    detector = dlib.train_simple_object_detector(images, boxes, options)
    report = {"seconds": time.perf_counter() - start, "ms": [], "found": []}
    for path in job["test"]:
        image, start = dlib.load_rgb_image(path), time.perf_counter()
        found, scores, _ = dlib.simple_object_detector.run_multiple([detector], image, 0, -0.5)
        report["ms"].append(1000 * (time.perf_counter() - start))
        report["found"].append([[*box, score] for box, score in zip(found, scores, strict=True)])
    json.dump(report, sys.stdout)


if __name__ == "__main__":
    main()
