"""dlib's side of `own_objects`: one class, from JSON on standard input to JSON on standard output.

It runs in an interpreter that has dlib, and needs no Passerby there.
"""

import json
import sys
import time
from typing import Any

import dlib

LEAST_WINDOW_AREA = 40 * 40  # dlib's 8 px steps cannot match boxes with a smaller window


def main() -> None:
    job = json.load(sys.stdin)
    zoom = 2 if job["window_area"] < LEAST_WINDOW_AREA else 1

    def zoomed(image: Any) -> Any:
        return dlib.resize_image(image, zoom) if zoom > 1 else image

    images = [zoomed(dlib.load_rgb_image(path)) for path in job["train"]]
    boxes = [
        [dlib.rectangle(*(zoom * v for v in box)) for box in listed] for listed in job["boxes"]
    ]
    options = dlib.simple_object_detector_training_options()
    options.add_left_right_image_flips, options.num_threads = True, 2
    options.C, options.detection_window_size = job["c"], job["window_area"] * zoom**2
    options.upsample_limit = 0
    start = time.perf_counter()
    detector = dlib.train_simple_object_detector(images, boxes, options)
    seconds, times, found = time.perf_counter() - start, [], []
    for path in job["test"]:
        image, start = dlib.load_rgb_image(path), time.perf_counter()
        hits, scores, _ = dlib.simple_object_detector.run_multiple([detector], zoomed(image), 0, -1)
        times.append(1000 * (time.perf_counter() - start))
        sides = ((hit.left(), hit.top(), hit.width(), hit.height()) for hit in hits)
        found.append(
            [[*(v / zoom for v in box), score] for box, score in zip(sides, scores, strict=True)]
        )
    json.dump({"seconds": seconds, "ms": times, "found": found}, sys.stdout)


if __name__ == "__main__":
    main()
