"""dlib's side of `own_objects`: one class, from JSON on standard input to JSON on standard output.

It runs in an interpreter that has dlib, and needs no Passerby there.
"""

import json
import sys
import time

import dlib


def main() -> None:
    job = json.load(sys.stdin)
    images = [dlib.load_rgb_image(path) for path in job["train"]]
    boxes = [[dlib.rectangle(*box) for box in listed] for listed in job["boxes"]]
    options = dlib.simple_object_detector_training_options()
    options.add_left_right_image_flips, options.num_threads = True, 2
    options.C, options.detection_window_size = job["c"], job["window_area"]
    start = time.perf_counter()
    detector = dlib.train_simple_object_detector(images, boxes, options)
    seconds, times, found = time.perf_counter() - start, [], []
    for path in job["test"]:
        image, start = dlib.load_rgb_image(path), time.perf_counter()
        hits, scores, _ = dlib.simple_object_detector.run_multiple([detector], image, 0, -1)
        times.append(1000 * (time.perf_counter() - start))
        sides = ((hit.left(), hit.top(), hit.width(), hit.height()) for hit in hits)
        found.append([[*box, score] for box, score in zip(sides, scores, strict=True)])
    json.dump({"seconds": seconds, "ms": times, "found": found}, sys.stdout)


if __name__ == "__main__":
    main()
