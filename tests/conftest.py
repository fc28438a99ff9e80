import os
import shutil
from itertools import islice
from pathlib import Path

import pytest
from clips import write_clip
from hypothesis import settings
from running import serving
from shapes import draw_scenes, write_coco

import passerby
from benchmarks.streaming import Broker, RtspServer
from passerby.datasets import read_all
from passerby.training.entry import train
from passerby.video import read_video

SHARED = Path(os.environ.get("PASSERBY_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
QUICK = {
    "held_back": 0.25,
    "empty_scenes": 8,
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
        "features": {"patches": [4, 8], "lbp": False},
        "zoom": 1.5,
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
def walkers(data, tmp_path_factory):
    """Four seconds of people who cross a yard, encoded as a network camera would."""
    pictures = (frame.rgb() for frame in islice(read_video(data / "cameras" / "pets.mp4"), 20))
    encoder = {"bf": "0", "g": "5", "qmax": "30", "preset": "ultrafast"}
    path = tmp_path_factory.mktemp("walkers") / "walkers.mp4"
    return write_clip(path, pictures, rate=5, encoder=encoder)


def _running(daemon):
    if not shutil.which(daemon.command[0]):
        pytest.skip(f"needs {daemon.command[0]} on the PATH")
    with daemon:
        yield daemon


@pytest.fixture
def rtsp(tmp_path):
    yield from _running(RtspServer(tmp_path))


@pytest.fixture
def broker(tmp_path):
    yield from _running(Broker(tmp_path))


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
