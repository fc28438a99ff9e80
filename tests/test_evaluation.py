import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.stats import binomtest
from shapes import draw_patches

import passerby
from passerby import DataError, OptionError
from passerby.datasets import read_dataset
from passerby.datasets.coco import read_results
from passerby.evaluation.detection import calibration_error
from passerby.evaluation.mistakes import worst_mistakes
from passerby.evaluation.reports import Classified
from passerby.evaluation.running import from_results
from passerby.evaluation.thresholds import interval
from passerby.training.detector.calibration import fit_sigmoid


def report_of(truth, results, **options):
    return passerby.evaluate(None, truth, detections=results, **options)


def saved(folder, label, boxes, results, images=1, info=None):
    truth = {
        "info": info or {},
        "images": [{"id": k + 1} for k in reversed(range(images))],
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
@pytest.mark.parametrize("awkward", [False, True], ids=["plain", "small people and ties"])
def test_average_precision_agrees_with_pycocotools(seed, awkward, tmp_path):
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
    if awkward:
        for each in boxes + results:
            each["bbox"] = (np.round(np.divide(each["bbox"], [15, 15, 30, 5])) + 1).tolist()
        for result in results:
            result |= {"score": round(result["score"], 1), "category_id": 1 + (rng.random() < 0.1)}
    truth, found = saved(tmp_path, "person" if awkward else "thing", boxes, results, images=6)
    coco = COCO(truth)
    oracle = COCOeval(coco, coco.loadRes(str(found)), "bbox")
    oracle.evaluate(), oracle.accumulate(), oracle.summarize()
    report = report_of(truth, found)
    assert (report["average_precision"], report["average_precision_50"]) == pytest.approx(
        oracle.stats[:2], abs=1e-4
    )


@pytest.mark.parametrize(
    ("label", "width", "info", "protocol", "objects", "missed"),
    [
        ("person", 60, {}, None, 1, 0),
        ("kite", 60, {}, None, 2, 100),
        ("person", 150, {}, None, 2, 100),
        ("person", 60, {"aspect": None}, None, 2, 100),
        ("person", 60, {"aspect": None, "min_height": 80}, None, 1, 100),
        ("kite", 150, {"aspect": 0.5, "min_height": 80}, None, 1, 0),
        ("person", 60, {}, "plain", 2, 100),
        ("walker", 150, {"aspect": None}, "caltech", 1, 0),
    ],
)
def test_the_pedestrian_rules_are_for_upright_people_or_on_request(
    label, width, info, protocol, objects, missed, tmp_path
):
    boxes = [{"bbox": [175 - width / 2, 0, width, 100]}, {"bbox": [0, 0, 10, 20]}]
    files = saved(tmp_path, label, boxes, [{"bbox": [165, 0, 20, 100], "score": 1}], info=info)
    report = report_of(*files, protocol=protocol)
    assert report["classes"][label]["objects"] == objects
    assert report["log_average_miss_rate"] == missed


@pytest.fixture
def five_kites(tmp_path):
    """Three are found at 0.3, one at 0.2 and one never, among three false alarms."""
    boxes = [{"bbox": [20 * k, 0, 10, 10 + k]} for k in range(5)]
    results = [box | {"score": s} for box, s in zip(boxes, (0.9, 0.8, 0.3, 0.2), strict=False)]
    results += [{"bbox": [0, 50, 9, 9], "score": score} for score in (0.85, 0.1, 0.1)]
    return saved(tmp_path, "kite", boxes, results)


def test_precision_recall_and_the_suggested_threshold(five_kites):
    report = report_of(*five_kites)
    figures = ("min_confidence", "precision", "recall")
    assert [report["at_default"][name] for name in figures] == [0.3, 3 / 4, 3 / 5]
    assert [report["suggested"][name] for name in figures] == [0.15, 4 / 5, 4 / 5]


def test_the_worst_mistakes_come_first(five_kites):
    dataset = read_dataset(five_kites[0])
    misses, alarms = worst_mistakes(dataset, from_results(dataset, read_results(five_kites[1])))
    assert [(miss.box[3], miss.confidence) for miss in misses] == [(14, 0), (13, 0.2)]
    assert [alarm.confidence for alarm in alarms] == [0.85]


@pytest.mark.parametrize(("right", "examples"), [(0, 3), (21, 25), (18, 18), (900, 1000)])
def test_intervals_agree_with_scipy(right, examples):
    expected = binomtest(right, examples).proportion_ci(method="wilson")
    assert interval(right / examples, examples) == pytest.approx(expected, abs=1e-4)


def test_the_library_counts_short_objects_and_draws_them_as_misses(shapes, shapes_model, tmp_path):
    heights = [box["bbox"][3] for box in json.loads(shapes.read_text())["annotations"]]
    sheet = tmp_path / "new" / "sheet.png"
    report = passerby.evaluate(passerby.load(shapes_model), shapes, min_height=40, mistakes=sheet)
    short = sum(height < 40 for height in heights)
    assert report["below_min_height"] == {
        "min_height": {"cross": 40, "ring": 40},
        "objects": short,
        "of": len(heights),
    }
    with Image.open(sheet) as picture:
        assert (np.asarray(picture) == (0, 230, 118)).all(axis=2).any()


def test_the_library_trains_and_evaluates_a_classifier(tmp_path, caplog):
    (draw_patches(tmp_path / "set" / "train", 10, 0) / "ring" / "bad.png").write_text("no image")
    unseen, out = draw_patches(tmp_path / "set" / "test", 2, 1), tmp_path / "kinds.safetensors"
    (unseen / "ring" / "0.png").rename(unseen / "cross" / "ring.png")
    assert passerby.train(tmp_path / "set", out=out, seed=1).name == "kinds"
    assert "bad.png" in caplog.text
    report = passerby.evaluate(out, tmp_path / "set", mistakes=tmp_path / "wrong.png")
    assert (report["accuracy"], report["accuracy_interval"]) == (0.75, interval(0.75, 4))
    with Image.open(tmp_path / "wrong.png") as sheet:
        assert 192 < sheet.height < 2 * 192  # one row of tiles


@pytest.mark.parametrize("option", [{"protocol": "voc"}, {"plot": "a.txt"}, {"min_confidence": 1}])
def test_a_bad_option_is_named(option, shapes):
    with pytest.raises(OptionError, match=next(iter(option))):
        passerby.evaluate("person", shapes, **option)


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
