"""The bundled models stay about as good as docs/performance.md says."""

import itertools

import cv2
import numpy as np
import pytest

import passerby
from benchmarks import patches
from benchmarks.common import labelled
from passerby.classification.patches import in_batches, read_patch
from passerby.datasets import read_dataset
from passerby.detection.options import DEFAULT_MIN_CONFIDENCE
from passerby.evaluation.detection import calibration_error
from passerby.evaluation.reports import detection_report
from passerby.evaluation.running import detect_scenes
from passerby.video import read_video


def curve_of(name, folder, min_height):
    dataset, detector = read_dataset(folder), passerby.load(name)
    found = detect_scenes(detector, dataset.scenes, min_height=min_height)
    curve = detection_report(dataset, found)[1]["person"]
    return curve, detector.classes[0].calibration.confidence(curve.scores)


@pytest.mark.parametrize(
    ("name", "most"), [("person", 0.12), ("person-fast", 0.16), ("person-hausdorff", 0.12)]
)
def test_large_people(name, most, data):
    assert curve_of(name, data / "people" / "test-inria", 90)[0].log_average_miss_rate <= most


def test_sst_alone_tells_people_from_background(data):
    model, images = passerby.load("person-patch-sst"), labelled("test-inria")
    people = [crop for rgb, truth in images for crop in patches.crops(rgb, truth.objects)]
    for label, crops, least in (
        ("person", people, 0.98),
        ("background", patches.background(images), 0.97),
    ):
        stack = np.stack([read_patch(crop, model.size) for crop in crops])
        answers = in_batches(model.probabilities, stack).argmax(axis=1)
        assert np.mean(answers == model.labels.index(label)) >= least


def test_a_surveillance_camera_and_its_confidences(data):
    curve, confidences = curve_of("person", data / "people" / "test-pets", 50)
    shown = curve.hits[confidences >= DEFAULT_MIN_CONFIDENCE]
    assert curve.log_average_miss_rate <= 0.19
    assert calibration_error(confidences, curve.hits) <= 0.1
    assert shown.sum() >= 0.75 * curve.objects
    assert np.count_nonzero(~shown) < curve.images


@pytest.mark.parametrize(("name", "least"), [("person", 0.8), ("person-fast", 0.7)])
def test_people_at_a_door(name, least, data):
    """By the average precision over the people whom the set counts: those of 80 px or more."""
    curve, _ = curve_of(name, data / "people" / "val-door", 50)
    precision = np.cumsum(curve.hits) / np.arange(1, len(curve.hits) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    assert envelope[curve.hits].sum() / curve.objects >= least


def test_the_porch_visitor_is_sure_in_a_recorder_s_crops(person, data):
    for frame in itertools.islice(read_video(data / "cameras" / "porch-visitor.mkv"), 0, 20, 4):
        rgb = frame.rgb()
        assert len(person.detect(rgb)) == 1
        assert person.detect(cv2.resize(rgb[:, 320:1040], (320, 320))).confidence[0] > 0.7


@pytest.mark.parametrize(("clip", "visits"), [("porch-visitor.mkv", 1), ("empty-palm.avi", 0)])
def test_a_camera_reports_the_visitor_once_and_the_palm_never(clip, visits, person, data):
    camera, starts = passerby.Camera(person), 0
    for frame in read_video(data / "cameras" / clip):
        camera.update(frame, frame.time)
        starts += sum(event.event == "start" for event in camera.events)
    assert starts == visits
