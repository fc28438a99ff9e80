import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image
from shapes import draw_scene, encoded, overlaps, texture
from threadpoolctl import threadpool_info

import passerby
from passerby import ModelError, OptionError
from passerby.boxes import to_xyxy
from passerby.datasets import read_dataset
from passerby.images import read_rgb
from passerby.threads import serial_blas

DETECTORS = ["person", "person-fast", "person-hausdorff"]


@pytest.fixture(scope="module")
def cutout(person, photo, data):
    """One person with a little room, 200 pixels tall, and the person's box."""
    scenes = read_dataset(data / "people" / "test-inria").scenes
    (labelled,) = (to_xyxy(scene.objects(0)) for scene in scenes if scene.path.name == photo.name)
    # By its label, so that the pixels do not change with the boxes of a retrained model.
    left, top, right, bottom = labelled[overlaps(labelled, person.detect(photo).xyxy[:1]).argmax()]
    height, middle = bottom - top, (left + right) / 2
    region = (
        middle - 0.22 * height,
        top - 0.02 * height,
        middle + 0.22 * height,
        bottom + 0.02 * height,
    )
    return np.asarray(Image.open(photo).crop(region).resize((88, 208))), np.array([8, 4, 80, 204])


def scene_with(cutout, places, size=(480, 320)):
    scene = cv2.resize(texture(np.random.default_rng(0), (32, 24)), size)
    for x, y in places:
        scene[y : y + 208, x : x + 88] = cutout[0]
    return scene, [cutout[1] + (x, y, x, y) for x, y in places]


@pytest.mark.parametrize("name", DETECTORS)
@pytest.mark.parametrize(
    "places",
    [[(0, 0)], [(392, 112)], [(150, 50), (238, 54)]],
    ids=["corner", "edge", "side by side"],
)
def test_people_are_found_wherever_they_stand(name, places, cutout):
    scene, boxes = scene_with(cutout, places)
    found = passerby.load(name).detect(scene)
    assert len(found) == len(boxes)
    assert (overlaps(boxes, found.xyxy).max(axis=1) > 0.55).all()


@pytest.mark.parametrize("name", DETECTORS)
def test_a_person_who_fills_the_frame_is_found(name, cutout):
    assert overlaps(cutout[1], passerby.load(name).detect(cutout[0]).xyxy[:1]).max() > 0.55


@pytest.mark.parametrize("name", DETECTORS)
def test_the_exhaustive_search_finds_the_same_person(name, cutout):
    scene, boxes = scene_with(cutout, [(60, 20)], (220, 260))
    found = passerby.load(name).detect(scene, exhaustive=True, min_height=150, min_confidence=0)
    assert overlaps(boxes, found.xyxy[0]).max() > 0.5


def test_a_min_height_below_the_window_enlarges_the_image(person, cutout):
    scene, boxes = scene_with(cutout, [(200, 60)])
    small = cv2.resize(scene, None, fx=0.15, fy=0.15, interpolation=cv2.INTER_AREA)
    assert not len(person.detect(small))
    assert overlaps(boxes[0] * 0.15, person.detect(small, min_height=25).xyxy[0]).max() > 0.5


def test_every_kind_of_input_gives_the_same_result(person, photo):
    rgb, expected = read_rgb(photo), person.detect(photo)
    with Image.open(photo) as opened:
        results = [
            person.detect(image)
            for image in (str(photo), photo.read_bytes(), opened, rgb, rgb / 255)
        ]
    results.append(person.detect(rgb[..., ::-1], channel_order="bgr"))
    for found in results:
        np.testing.assert_array_equal(found.xyxy, expected.xyxy)
        np.testing.assert_array_equal(found.score, expected.score)


@pytest.mark.parametrize("name", DETECTORS)
def test_threads_never_change_the_result(name, photos):
    detector = passerby.load(name)
    alone = [detector.detect(path, threads=1, min_confidence=0) for path in photos[:4]]
    with ThreadPoolExecutor(4) as pool:
        together = pool.map(
            lambda path: detector.detect(path, threads=2, min_confidence=0), photos[:4]
        )
    for first, second in zip(alone, together, strict=True):
        np.testing.assert_array_equal(first.xyxy, second.xyxy)
        np.testing.assert_array_equal(first.score, second.score)


def test_results_are_inside_the_image_and_best_first(person, photos):
    for path in photos[:10]:
        found = person.detect(path, min_confidence=0)
        assert (found.xyxy >= 0).all()
        assert (found.xyxy <= found.image_size * 2).all()
        assert (np.diff(found.confidence) <= 0).all()
        assert len(found[found.confidence >= 0.9]) == len(person.detect(path, min_confidence=0.9))


def test_options_narrow_the_search(person, cutout):
    scene, boxes = scene_with(cutout, [(40, 50), (300, 50)])
    assert overlaps(boxes, person.detect(scene, roi=(240, 0, 900, 320)).xyxy).argmax(axis=0) == [1]
    assert len(person.detect(scene, max_detections=1)) == 1
    assert (
        len(person.detect(scene, max_height=100)) == len(person.detect(scene, min_height=300)) == 0
    )
    loose, usual = (person.detect(scene, min_confidence=0, nms_threshold=t) for t in (1, None))
    assert len(loose) > len(usual)


def test_a_phone_photo_is_searched_for_small_people_too(person, cutout):
    scene, boxes = scene_with(cutout, [(200, 60)])
    photo = cv2.resize(scene, None, fx=9, fy=9)
    photo[:160, :240] = cv2.resize(scene, (240, 160), interpolation=cv2.INTER_AREA)
    found = person.detect(encoded(photo))
    assert (found.image_size, found.min_height, found.notice) == ((4320, 2880), 50, None)
    assert (overlaps([boxes[0] * 9, boxes[0] / 2], found.xyxy).max(axis=1) > 0.6).all()


def test_past_the_work_limit_the_search_is_only_as_coarse_as_its_region_forces(person, cutout):
    scene, _ = scene_with(cutout, [(200, 60)])
    limit = {"max_scanned_megapixels": 480 * 320 / 4e6}
    whole, half = (person.detect(scene, roi=roi, **limit) for roi in (None, (120, 0, 360, 320)))
    assert (len(whole), len(half)) == (1, 1)
    assert 50 < half.min_height < whole.min_height
    assert f"min_height to {whole.min_height}" in whole.notice
    assert len(person.detect(scene, min_height=whole.min_height, **limit)) == 1
    with pytest.raises(OptionError, match=f"at least {whole.min_height}"):
        person.detect(scene, min_height=whole.min_height - 1, **limit)
    assert person.detect(scene, roi=(0, 0, 200, 150), **limit).notice is None


def test_labels_choose_among_the_classes(shapes_model):
    detector, (image, _) = passerby.load(shapes_model), draw_scene(np.random.default_rng(100))
    both = detector.detect(image)
    for class_id, label in enumerate(detector.labels):
        one = detector.detect(image, labels=label)
        assert len(one)
        np.testing.assert_array_equal(one.class_id, both.class_id[both.class_id == class_id])


@pytest.mark.parametrize("name", DETECTORS)
@pytest.mark.parametrize("size", [(1, 1), (4000, 3), (3, 4000), (20, 40), (640, 480)])
def test_images_without_people(name, size):
    assert len(passerby.load(name).detect(np.full((*size[::-1], 3), 90, np.uint8))) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_confidence": float("nan")}, "min_confidence"),
        ({"min_height": 0}, "min_height"),
        ({"min_height": 0.01}, "too much work"),
        ({"min_height": 90, "max_height": 60}, "above max_height"),
        ({"roi": (5, 5, 5, 9)}, "empty"),
        ({"roi": (900, 0, 999, 9)}, "outside"),
        ({"labels": "person,cat"}, "has person, not 'cat'"),
        ({"views": ["feet"]}, "views: the model has"),
        ({"threads": 0}, "threads"),
        ({"channel_order": "yuv"}, "channel_order"),
        ({"min_hieght": 50}, "min_hieght: not a known name"),
    ],
)
def test_bad_options_are_named(person, options, message):
    with pytest.raises(OptionError, match=message):
        person.detect(np.zeros((200, 200), np.uint8), **options)


def test_the_patch_map_is_warmer_on_a_person_than_beside_one(person, cutout):
    scene, _ = scene_with(cutout, [(200, 60)])
    picture = passerby.load("person-hausdorff").patch_map(scene).astype(int)
    np.testing.assert_array_equal(picture[:, :150], scene[:, :150])
    tint = picture - 0.45 * scene
    warmth = tint[..., 0] - tint[..., 2]
    assert warmth[70:260, 215:275].mean() > warmth[70:260, 190:198].mean()
    with pytest.raises(ModelError, match="Hausdorff"):
        person.patch_map(scene)


def test_patches_are_classified_whatever_their_margin_and_colour(cutout):
    scene, _ = scene_with(cutout, [(200, 60)])
    for name in "person-patch", "person-patch-sst":
        classifier = passerby.load(name)
        for image in cutout[0], scene[40:290, 180:310], cv2.cvtColor(cutout[0], cv2.COLOR_RGB2GRAY):
            assert classifier.classify(image).label == "person"
        assert classifier.classify(scene, roi=(0, 0, 80, 200)).label == "background"
        assert sum(classifier.classify(scene[:1, :1]).classes.values()) == pytest.approx(1)


def test_serving_imports_no_training_and_no_ffmpeg():
    code = (
        "import sys, passerby.app.cli.main, passerby.app.service.application; print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"passerby.training", "sklearn", "matplotlib", "av"} & set(modules)


def test_blas_gets_its_threads_back_whichever_caller_leaves_last():
    def counts():
        return [pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]]

    before = counts()
    with ThreadPoolExecutor(1) as other:
        with serial_blas:
            assert set(counts()) <= {1}
            other.submit(serial_blas.__enter__).result()
        assert set(counts()) <= {1}
        other.submit(serial_blas.__exit__, None, None, None).result()
    assert counts() == before
