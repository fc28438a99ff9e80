import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from passerby import DataError
from passerby.datasets import read_dataset
from passerby.datasets.coco import read_results
from passerby.evaluation.detection import calibration_error
from passerby.evaluation.reports import Classified, detection_report
from passerby.evaluation.running import from_results
from passerby.training.calibration import fit_sigmoid


def report_of(truth, results):
    dataset = read_dataset(truth)
    return detection_report(dataset, from_results(dataset, read_results(results)))[0]


def saved(folder, label, boxes, results, images=1):
    truth = {
        "images": [{"id": k + 1} for k in range(images)],
        "annotations": [{"image_id": 1, "category_id": 1, "iscrowd": 0, **box} for box in boxes],
        "categories": [{"id": 1, "name": label}],
    }
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "found.json").write_text(
        json.dumps([{"image_id": 1, "category_id": 1, **r} for r in results])
    )
    return folder / "truth.json", folder / "found.json"


def test_the_published_caltech_figure(data):
    check = data.parent / "yardstick" / "caltech-check"
    assert (
        report_of(check / "annotations.json", check / "hog.json")["log_average_miss_rate"] == 68.46
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("seed", range(4))
def test_average_precision_agrees_with_pycocotools(seed, tmp_path):
    rng = np.random.default_rng(seed)
    boxes = [
        {
            "id": k + 1,
            "image_id": int(rng.integers(1, 6)),
            "bbox": rng.uniform(20, 90, 4).tolist(),
            "area": 1000,
            "iscrowd": int(rng.random() < 0.15),
        }
        for k in range(40)
    ]
    results = [
        {
            "image_id": box["image_id"],
            "bbox": (box["bbox"] + rng.normal(0, 4, 4)).tolist(),
            "score": rng.random(),
        }
        for box in rng.choice(boxes, 100 + 200 * seed)
    ]
    truth, found = saved(tmp_path, "thing", boxes, results, images=6)
    coco = COCO(truth)
    coco.dataset["info"] = {}
    oracle = COCOeval(coco, coco.loadRes(str(found)), "bbox")
    oracle.evaluate(), oracle.accumulate(), oracle.summarize()
    report = report_of(truth, found)
    assert (report["average_precision"], report["average_precision_50"]) == pytest.approx(
        oracle.stats[:2], abs=1e-4
    )


@pytest.mark.parametrize(("label", "objects", "missed"), [("person", 1, 0), ("kite", 2, 100)])
def test_the_pedestrian_rules_apply_to_people_alone(label, objects, missed, tmp_path):
    boxes = [{"bbox": [100, 0, 150, 100]}, {"bbox": [0, 0, 10, 20]}]
    report = report_of(*saved(tmp_path, label, boxes, [{"bbox": [165, 0, 20, 100], "score": 1}]))
    assert (report["classes"][label]["objects"], report["log_average_miss_rate"]) == (
        objects,
        missed,
    )


def test_no_detections_miss_everything(tmp_path):
    report = report_of(*saved(tmp_path, "kite", [{"bbox": [0, 0, 9, 9]}], []))
    assert (report["log_average_miss_rate"], report["average_precision"]) == (100, 0)


def test_detections_of_unknown_images_are_refused(tmp_path):
    files = saved(tmp_path, "kite", [], [{"image_id": 7, "bbox": [0, 0, 9, 9], "score": 1}])
    with pytest.raises(DataError, match="image 7"):
        report_of(*files)


def test_calibration_recovers_the_true_odds():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 4, 20_000)
    hits = rng.random(len(scores)) < 1 / (1 + np.exp(-(0.7 * scores - 2)))
    fitted = fit_sigmoid(scores, hits)
    assert (fitted.slope, fitted.offset) == pytest.approx((0.7, -2), abs=0.06)
    assert calibration_error(fitted.confidence(scores), hits) < 0.02
    assert calibration_error(np.full(10, 0.9), np.arange(10) < 5) == pytest.approx(0.4)


def test_confusions_and_the_det_curve():
    chances = np.array([0.9, 0.6, 0.2, 0.8, 0.4])
    result = Classified(
        ("cat", "no cat"), np.array([0, 0, 0, 1, 1]), np.column_stack([chances, 1 - chances])
    )
    assert result.confusion.tolist() == [[2, 1], [1, 1]]
    np.testing.assert_allclose(
        result.det_curve().miss_rate_at(np.array([0, 0.5, 1])), (2 / 3, 1 / 3, 0)
    )
