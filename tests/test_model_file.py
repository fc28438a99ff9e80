import copy
import json
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from shapes import overlaps

import passerby
from passerby import Detector, ModelError, PasserbyError, model_file
from passerby.classification.patches import read_patch
from passerby.features.crops import basic_windows
from passerby.features.pyramid import Pyramid
from passerby.model_file import read_model, write_model

RELEASED = Path(__file__).parent / "released"
BUNDLED = passerby.bundled_models()
_Y, _X = np.mgrid[:80, :64]
# A ring on stripes, from arithmetic that no library's upgrade changes.
IMAGE = np.dstack([(_X * k + _Y * _Y // 9) % 70 + 50 for k in (3, 5, 7)]).astype(np.uint8)
IMAGE[abs(np.hypot(_X - 30, _Y - 42) - 16) < 2.2] = 250


def use(model):
    if isinstance(model, Detector):
        model.warm_up()
        found = model.detect(IMAGE, min_confidence=0)
        return np.r_[found.score, found.confidence, found.xyxy.ravel()]
    (scores,) = model.method.scores(read_patch(IMAGE, model.size)[None])
    return [*scores, *model.classify(IMAGE).classes.values()]


@pytest.mark.parametrize("name", BUNDLED)
def test_saving_gives_the_same_file_again(name, tmp_path):
    model = passerby.load(name)
    model.save(tmp_path / "copy")  # in today's format, which a bundled file need not have
    passerby.load(tmp_path / "copy").save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "copy").read_bytes()
    np.testing.assert_equal(passerby.load(tmp_path / "copy").model_dump(), model.model_dump())


def test_bundled_models_are_small_and_have_a_card_and_a_recipe():
    sizes = {name: path.stat().st_size for name, path in BUNDLED.items()}
    assert len(sizes) == 6
    assert sizes["person"] <= 10e6
    assert sizes["person-fast"] <= 5e6
    assert sum(sizes.values()) <= 30e6
    for name, path in BUNDLED.items():
        assert path.with_suffix(".md").is_file()
        assert (path.parent / "recipes" / f"{name}.toml").is_file()


def released(*patterns):
    paths = sorted(path for start in patterns for path in RELEASED.glob(f"{start}-*.safetensors"))
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


@released("*-classifier", "2-detector")
def test_released_models_give_the_answers_they_gave(path):
    model = passerby.load(path)
    np.testing.assert_allclose(use(model), model.provenance["answers"], rtol=1e-3, atol=1e-3)


@released("1-detector")
def test_each_stage_of_a_released_detector_gives_the_answers_it_gave(path):
    answers, pyramid = json.loads((RELEASED / "stages.json").read_text()), Pyramid(IMAGE, 1)
    for detector, expected in zip(passerby.load(path).classes, answers[path.stem], strict=True):
        (view,) = detector.views
        boxes = np.array([[30, 42, 0, 34], [40, 30, 0, 25]])
        windows = basic_windows(pyramid, view.proposer.window, boxes)
        found = view.scorer.score_boxes(pyramid, view.proposer.window.framed(boxes))
        actual = np.r_[
            view.proposer.cascade.predict(windows),
            view.proposer.refiner.predict(windows).ravel(),
            found.scores,
            found.boxes.ravel(),
            detector.calibration.confidence(found.scores),
            view.exhaustive_calibration.confidence(found.scores),
        ]
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)


@released("*-detector")
def test_a_released_detector_finds_what_it_found_up_to_the_shift_of_the_grid(path, tmp_path):
    passerby.load(path).save(tmp_path / "again")
    model = passerby.load(tmp_path / "again")
    answers = np.array(model.provenance["answers"])
    count, found = len(answers) // 6, model.detect(IMAGE, min_confidence=0)
    assert overlaps(answers[2 * count :][:4], found.xyxy[:1]).max() > 0.8
    assert found.confidence[0] == pytest.approx(answers[count], abs=0.1)


@given(st.integers(0, 10**7), st.integers(1, 255), st.booleans())
def test_any_damage_is_noticed(tmp_path_factory, place, flip, cut):
    content = bytearray(BUNDLED["person-fast"].read_bytes())
    place %= len(content)
    content[place] ^= flip
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(content[:place] if cut else content)
    with pytest.raises(ModelError, match="damaged"):
        passerby.load(path)


def fields_of(value):
    """Every (container, key) in a model."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        if key != "provenance":
            yield value, key
            yield from fields_of(value[key])


ARRAY_CHANGES = [
    lambda a: a[:-1],
    lambda a: a[:0],
    lambda a: a.ravel(),
    lambda a: a[None],
    lambda a: a[..., :1],
    lambda a: a.astype(float),
    np.zeros_like,
    lambda a: np.full_like(a, np.iinfo(a.dtype).max if a.dtype.kind == "u" else np.nan),
]
VALUES = [None, -1, 0, 1, 3, 8, 256, 2**40, 10**30, 1e-30, 1e300, "x", [], {}, True]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", BUNDLED)
@settings(max_examples=120)
@given(st.data())
def test_a_well_formed_file_with_wrong_contents_is_refused_or_harmless(
    name, tmp_path_factory, data
):
    model = copy.deepcopy(read_model(BUNDLED[name]))
    fields = list(fields_of(model))
    container, key = fields[data.draw(st.integers(0, len(fields) - 1))]
    if isinstance(container[key], np.ndarray):
        container[key] = np.ascontiguousarray(
            data.draw(st.sampled_from(ARRAY_CHANGES))(container[key])
        )
    else:
        container[key] = data.draw(st.sampled_from(VALUES))
    write_model(path := tmp_path_factory.getbasetemp() / "changed", model)
    try:
        assert np.isfinite(use(passerby.load(path))).all()
    except PasserbyError as error:
        assert "not a valid model" in str(error) or "too much work" in str(error)


def test_other_files_are_named_for_what_they_are(tmp_path, monkeypatch):
    safetensors.numpy.save_file({"weight": np.zeros(3)}, tmp_path / "network")
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        write_model(tmp_path / "newer", {})
    for name, message in {
        "network": "not a Passerby model",
        "newer": "upgrade",
        "absent": "person-fast",
    }.items():
        with pytest.raises(ModelError, match=message):
            passerby.load(tmp_path / name)


def test_an_interrupted_save_keeps_the_old_file(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    (tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        passerby.load("person-fast").save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
