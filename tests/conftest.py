import os
from pathlib import Path

import pytest
from hypothesis import settings
from running import serving
from shapes import draw_scenes, write_coco

import passerby
from passerby.training.entry import read_all, train

SHARED = Path(os.environ.get("PASSERBY_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
QUICK = {
    "held_back": 0.25,
    "calibration_samples": 20,
    "exhaustive_samples": 1,
    "cascade": {
        "positives": 400,
        "negatives": 400,
        "mined_images": 20,
        "gate_trees": 16,
        "gate": {"tests": 200},
        "rounds": [40],
        "refiner_examples": 600,
        "refiner_trees": 60,
    },
    "scorer": {
        "positives": 300,
        "negatives": 300,
        "mined_images": 20,
        "exhaustive_images": 1,
        "rounds": [20, 20],
        "refiner_examples": 500,
        "refiner_trees": 60,
    },
}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("PASSERBY_TEST_EVERYTHING"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def data():
    if not (SHARED / "people").is_dir():
        pytest.skip(f"needs the labelled photos in {SHARED}, which are not distributed")
    return SHARED


@pytest.fixture(scope="session")
def photos(data):
    return sorted((data / "people" / "test-inria").rglob("*.jpg"))


@pytest.fixture(scope="session")
def person():
    return passerby.load("person")


@pytest.fixture(scope="session")
def photo(photos, person):
    """A photo with a few clear people."""
    for path in photos:
        found = person.detect(path)
        if 2 <= len(found) <= 4 and found.confidence.min() > 0.9:
            return path
    pytest.fail("no photo has two to four clear people")


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A COCO file of drawn rings and wide crosses."""
    folder = tmp_path_factory.mktemp("shapes")
    return write_coco(folder, draw_scenes(folder, 24, seed=1))


@pytest.fixture(scope="session")
def shapes_model(shapes, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "shapes.safetensors"
    train(read_all([shapes]), "shapes", recipe=QUICK).save(path)
    return path


@pytest.fixture(scope="session")
def server(tmp_path_factory, shapes_model):
    with serving(tmp_path_factory.mktemp("server"), models_dir=shapes_model.parent) as client:
        yield client
