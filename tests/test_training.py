import numpy as np
import pytest
from conftest import QUICK
from PIL import Image
from shapes import LABELS, draw_patches, draw_scene, draw_shape, overlaps, texture, write_coco

import passerby
from passerby import DataError, OptionError, threads
from passerby.datasets import read_all
from passerby.features.window import Window
from passerby.records import merged
from passerby.training.augmentation import Augmentation, warp
from passerby.training.classifier.recipe import ClassifierRecipe
from passerby.training.detector.recipe import DetectorRecipe
from passerby.training.entry import read_recipe, train
from passerby.training.sampling import Sampler, Source


def share_found(detector, scenes):
    """Of the drawn objects, how many are their class's best detection."""
    hits = []
    for image, boxes in scenes:
        found = detector.detect(image, min_confidence=0)
        for label, (x, y, w, h) in boxes:
            best = found[found.class_id == detector.labels.index(label)].xyxy[:1]
            hits.append(overlaps([x, y, x + w, y + h], best).max(initial=0) > 0.5)
    return np.mean(hits)


def new_scenes():
    return [draw_scene(np.random.default_rng(seed)) for seed in range(100, 200)]


def test_each_class_gets_its_own_window_and_is_found(shapes_model):
    detector = passerby.load(shapes_model)
    assert detector.labels == LABELS
    assert [each.views[0].proposer.window.aspect for each in detector.classes] == pytest.approx(
        [2, 1]
    )
    assert all(each.min_height < 30 for each in detector.classes)
    assert share_found(detector, new_scenes()) >= 0.9


def test_the_same_seed_gives_the_same_file_on_any_number_of_cores(
    shapes, shapes_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(threads, "available_cores", lambda: 1)
    train(read_all([shapes]), "shapes", recipe=QUICK).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == shapes_model.read_bytes()


def test_the_hausdorff_method_learns_an_object(shapes):
    scorer = {
        "method": "hausdorff",
        "positives": 200,
        "negatives": 200,
        "mined_images": 20,
        "landmarks": 40,
    }
    detector = train(read_all([shapes]), "shapes", recipe=merged(QUICK | {"scorer": scorer}, {}))
    alone = detector.replace(
        classes=[c.replace(views=[c.views[0].replace(cascade_weight=0)]) for c in detector.classes]
    )
    assert share_found(alone, new_scenes()) >= 0.8


def test_tight_grey_crops_without_scenes_are_enough(tmp_path):
    rng, crops = np.random.default_rng(0), {}
    for k in range(120):
        image, boxes = texture(rng, (60, 30)), [("cross", [0, 0, 60, 30])] * (k < 60)
        for label, box in boxes:
            draw_shape(image, label, box)
        Image.fromarray(image).convert("L").save(tmp_path / f"{k}.pgm")
        crops[f"{k}.pgm"] = boxes
    detector = train(read_all([write_coco(tmp_path, crops)]), "crosses", recipe=QUICK)
    scenes = [
        (image.mean(axis=2) / 255, [b for b in boxes if b[0] == "cross"])
        for image, boxes in new_scenes()
    ]
    assert detector.labels == ("cross",)
    assert share_found(detector, scenes) >= 0.9


@pytest.mark.parametrize("seed", range(5))
def test_boxes_follow_the_image_through_augmentation(seed):
    image = np.zeros((200, 300, 3), np.uint8)
    image[40:80, 200:260] = 255
    rng = np.random.default_rng(seed)
    warped, (box,) = warp(
        image,
        np.array([[230.0, 60, 60, 40]]),
        0.3 + seed / 5,
        Augmentation(rotation=5, from_above=0.5),
        rng,
    )
    ys, xs = np.nonzero(warped[..., 0] > 127)
    np.testing.assert_allclose(box[:2], (xs.mean() + 0.5, ys.mean() + 0.5), atol=1)
    assert box[2] * box[3] == pytest.approx(len(xs), rel=0.12)


def test_no_negatives_come_from_ignore_regions_or_incomplete_images(shapes):
    from dataclasses import replace

    scene = read_all([shapes]).scenes[0]
    whole = np.array([[120.0, 80, 400, 400]])
    ignored = replace(scene, boxes=whole, classes=np.array([0]), ignored=np.array([True]))
    for example, expected in (
        (scene, True),
        (ignored, False),
        (replace(scene, incomplete={0}), False),
    ):
        sources = [Source.of(example, 0)]
        sampler = Sampler(sources, Window.around(20, 1, 2), 20, Augmentation(), (0,))
        (safe,) = sampler.visit(
            "", sources, 1, lambda sample: sample.is_background(sample.random_boxes(50), 0.3)
        )
        assert safe.any() == expected


@pytest.mark.parametrize(
    "recipe",
    [
        {},
        {"method": "emi", "learner": "forest", "energy": 0.96},
        {"method": "cov"},
        {"method": "sst"},
        {"method": "sst", "learner": "boosted", "trees": 30},
        {"method": "cov", "learner": "forest", "forest": {"steps": 16}},
        {"method": "sp-cov", "trees": 30},
    ],
    ids=str,
)
def test_classifiers_learn_from_a_folder_for_each_class(recipe, tmp_path):
    (draw_patches(tmp_path / "train", 30, 0) / "ring" / "bad.png").write_text("no image")
    data = read_all([tmp_path / "train"])
    train(data, "shapes", recipe=recipe).save(tmp_path / "model")
    classifier, unseen = passerby.load(tmp_path / "model"), draw_patches(tmp_path / "test", 10, 1)
    assert (
        np.mean([classifier.classify(p).label == p.parent.name for p in unseen.rglob("*.png")])
        >= 0.9
    )
    assert ["bad.png" in note for note in data.skipped] == [True]


@pytest.mark.parametrize("name", passerby.bundled_models())
def test_each_bundled_model_was_trained_by_its_committed_recipe(name):
    model = passerby.load(name)
    kind = DetectorRecipe if model.kind == "detector" else ClassifierRecipe
    recipe = kind.parse(merged(kind().model_dump(), read_recipe(name)))
    assert kind.parse(model.provenance["recipe"]) == recipe


def test_what_cannot_be_trained_says_why(shapes, tmp_path):
    with pytest.raises(OptionError, match="sp-cov, hausdorff"):
        train(read_all([shapes]), "x", method="emi")
    with pytest.raises(OptionError, match=r"cascade\.rounds"):
        train(read_all([shapes]), "x", recipe={"cascade": {"rounds": []}})
    with pytest.raises(DataError, match="no image can be used"):
        train(read_all([write_coco(tmp_path, {"gone.png": [("ring", [0, 0, 9, 9])]})]), "x")
