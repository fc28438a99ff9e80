"""What training chooses by itself: views, sizes, empty scenes, and settings for few images."""

import cv2
import numpy as np
import pytest
from conftest import QUICK
from PIL import Image
from shapes import draw_scenes, draw_shape, overlaps, texture, write_coco

import passerby
from passerby.boxes import from_xywh
from passerby.datasets import read_all
from passerby.datasets.scenes import usable_scenes
from passerby.evaluation.detection import Truth
from passerby.features.speckle import despeckled, speckled_share
from passerby.features.window import Window
from passerby.records import merged
from passerby.training.augmentation import Augmentation
from passerby.training.detector.class_data import ClassData
from passerby.training.detector.geometry import choose_geometry
from passerby.training.detector.layout import choose_views
from passerby.training.detector.parts import discover_part
from passerby.training.detector.recipe import DetectorRecipe, ViewRecipe
from passerby.training.empty_scenes import draw_empty_scenes
from passerby.training.sampling import Sampler, Source

BRIEF = merged(QUICK, {"fusion_samples": 40})


def scene_with(label, size, rng):
    image = texture(rng)
    box = [*rng.integers(0, np.subtract((240, 160), size)).tolist(), *size]
    draw_shape(image, label, box)
    return image, box


def saved(folder, label, scenes):
    for k, (image, _) in enumerate(scenes):
        Image.fromarray(image).save(folder / f"{k:02}.png")
    return write_coco(folder, {f"{k:02}.png": [(label, box)] for k, (_, box) in enumerate(scenes)})


def share_found(detector, scenes):
    """At the default confidence."""
    best = (
        overlaps([x, y, x + w, y + h], detector.detect(image).xyxy).max(initial=0)
        for image, (x, y, w, h) in scenes
    )
    return np.mean([overlap > 0.5 for overlap in best])


@pytest.mark.parametrize("images", [1, 8])
def test_a_few_images_give_usable_confidences(images, tmp_path):
    rng = np.random.default_rng(0)
    scenes = [scene_with("ring", (side, side), rng) for side in rng.integers(36, 50, 28).tolist()]
    recipe = {name: value for name, value in BRIEF.items() if name != "held_back"}
    detector = passerby.train(saved(tmp_path, "ring", scenes[:images]), recipe=recipe)
    assert share_found(detector, scenes[8:]) >= 0.9
    assert sum(len(detector.detect(texture(rng))) for _ in range(20)) <= 2
    assert detector.provenance["held_back"] == {"ring": {}}  # no figure from images it learnt


def test_lying_and_standing_objects_get_a_view_each(tmp_path):
    rng = np.random.default_rng(0)
    scenes = [scene_with("cross", size, rng) for size in [(26, 78), (26, 78), (78, 26)] * 22]
    detector = passerby.train(saved(tmp_path, "cross", scenes[:48]), recipe=BRIEF)
    aspects = {view.name: view.proposer.window.aspect for view in detector.classes[0].views}
    assert aspects == pytest.approx({"tall": 1 / 3, "wide": 3})
    assert share_found(detector, scenes[48:]) >= 0.9


def boxes_of(*groups):
    """Each group is a count, a height and a width over height."""
    rows = np.vstack([np.tile((0, 0, aspect * h, h), (count, 1)) for count, h, aspect in groups])
    return rows * np.random.default_rng(0).lognormal(0, 0.1, rows.shape)


@pytest.mark.parametrize(
    ("groups", "names"),
    [
        ([(1, 50, 1)], ["whole"]),
        ([(200, 50, 1), (8, 50, 4)], ["whole"]),
        ([(5, 50, 0.3), (5, 50, 3)], ["whole"]),
        ([(200, 50, 0.5), (40, 50, 2)], ["tall", "wide"]),
        ([(60, 90, 0.25), (60, 50, 1), (60, 40, 4)], ["tall", "middle", "wide"]),
        ([(200, 50, 1.5), (50, 7, 1.5)], ["whole", "small"]),
        ([(200, 7, 1)], ["small"]),
    ],
)
def test_views_follow_the_boxes(groups, names):
    assert list(choose_views(boxes_of(*groups))) == names


@pytest.mark.parametrize("groups", [[(200, 50, 1.5), (50, 7, 1.5)], [(200, 8, 1)], [(3, 300, 1)]])
def test_the_default_search_reaches_the_small_objects(groups):
    boxes = boxes_of(*groups)
    source = Source(None, Truth(boxes, boxes[:0]), boxes)
    views = map(ViewRecipe.parse, choose_views(boxes).values())
    assert min(choose_geometry([source], view, False)[1] for view in views) <= boxes[:, 3].min()


def test_drawn_scenes_show_nothing_of_the_objects(tmp_path):
    def drawn(colour):
        image = texture(np.random.default_rng(0))
        image[40:100, 90:150] = colour
        scene = read_all([saved(tmp_path, "cross", [(image, [90, 40, 60, 60])])]).scenes[0]
        folder, rng = tmp_path / str(colour), np.random.default_rng(0)
        return [
            cv2.imread(s.path) for s in draw_empty_scenes([Source.of(scene, 0)], 6, folder, rng)
        ]

    np.testing.assert_array_equal(drawn(0), drawn(255))


def test_only_the_empty_scenes_that_the_data_lacks_are_drawn(tmp_path):
    scenes = draw_scenes(tmp_path, 10, 0)
    scenes |= {name: [] for name in list(scenes)[:4]}
    dataset = usable_scenes(read_all([write_coco(tmp_path, scenes)]))
    for wanted, lacking in (7, 3), (4, 0):
        recipe = DetectorRecipe(empty_scenes=wanted)
        assert len(ClassData(dataset, 0, recipe, scratch=tmp_path).drawn[0]) == lacking


def test_large_photos_are_sampled_at_the_detail_that_the_window_needs(tmp_path):
    image = np.zeros((1200, 1600, 3), np.uint8)
    image[200:1000, 600:1400] = 255
    scene = read_all([saved(tmp_path, "cross", [(image, [600, 200, 800, 800])])]).scenes[0]
    how = Augmentation().mirror_alone()
    sampler = Sampler([Source.of(scene, 0)], Window.around(32, 1, 4), 640, how, (0,))
    for sample in sampler.visit("", sampler.sources, 4, lambda sample: sample):
        (box,), (ys, xs) = sample.truth.objects, np.nonzero(sample.rgb[..., 0] > 127)
        assert sample.heights[0] - 1 <= box[3] < 100
        expected = xs.mean() + 0.5, ys.mean() + 0.5, np.ptp(xs) + 1, np.ptp(ys) + 1
        np.testing.assert_allclose(box, expected, atol=1.5)


def speckled(image, rng):
    noisy, hit = image.copy(), rng.random(image.shape[:2]) < 0.04
    noisy[hit] = 255 * rng.integers(2, size=(hit.sum(), 1))
    return noisy


def test_despeckling_removes_specks_and_keeps_edges():
    image = np.full((60, 80, 3), 90, np.uint8)
    image[:, 40:] = 170
    noisy = speckled(image, np.random.default_rng(0))
    assert speckled_share(image) == 0
    assert speckled_share(noisy) == pytest.approx(0.035, abs=0.01)
    assert (despeckled(noisy) != image).mean() < 0.002
    np.testing.assert_array_equal(despeckled(image), image)


def test_a_model_despeckles_only_if_its_images_were_speckled(tmp_path):
    rng = np.random.default_rng(0)
    clean = [scene_with("ring", (side, side), rng) for side in rng.integers(36, 50, 20).tolist()]
    noisy = [(speckled(image, rng), box) for image, box in clean]
    for scenes in clean, noisy:
        detector = passerby.train(
            saved(tmp_path, "ring", scenes[:8]), method="cascade", recipe=BRIEF
        )
        assert detector.despeckle == (scenes is noisy)
    assert share_found(detector, noisy[8:]) >= 0.9
    assert share_found(detector, clean[8:]) >= 0.9


def marked(folder, name, box, mark, rng):
    """A source whose object is only texture, but for a ring in `mark`."""
    image = texture(rng)
    if mark:
        draw_shape(image, "ring", mark)
    Image.fromarray(image).save(path := folder / f"{name}.png")
    boxes = from_xywh(np.array(box, float).reshape(-1, 4))
    return Source(path, Truth(boxes, boxes[:0]), boxes)


@pytest.mark.parametrize("kind", ["wandering", "filling", "absent"])
def test_a_part_is_discovered_only_where_it_wanders_within_the_boxes(kind, tmp_path):
    rng, box = np.random.default_rng(0), [60, 20, 120, 120]
    marks = [[*rng.integers((64, 24), (136, 96)).tolist(), 40, 40] for _ in range(50)]
    marks = {"wandering": marks, "filling": [box] * 50, "absent": [None] * 50}[kind]
    sources = [marked(tmp_path, k, box, mark, rng) for k, mark in enumerate(marks)]
    empty = [marked(tmp_path, f"empty{k}", [], None, rng) for k in range(12)]
    part = discover_part(sources[:40], empty, rng)
    assert (part is not None) == (kind == "wandering")
    if part:
        found = np.vstack([part.placed(source).truth.objects for source in sources[40:]])
        offsets = found[:, :2] - from_xywh(np.array(marks[40:], float))[:, :2]
        assert offsets.std(axis=0).max() < 4
        assert np.abs(offsets).max() < 25
        assert not len(part.placed(marked(tmp_path, "none", box, None, rng)).extents)
