"""A camera with a user's own two-class model, on drawn footage whose truth is known."""

import pickle
import subprocess
import sys
from collections import Counter
from itertools import chain

import cv2
import numpy as np
import pytest
from filming import SIDE, SIZE, WEATHER, film, path, picture
from PIL import Image
from shapes import encoded

import passerby
from passerby import Camera, ModelError, OptionError
from passerby.detection.class_detector import ClassDetector
from passerby.scoring.calibration import Calibration
from passerby.video import read_video

WALKER = path("ring", (1, 60, 120), (9, 340, 120))
STATUE = path("ring", (0, 200, 60), (1e6, 200, 60))


@pytest.fixture(scope="module")
def model(shapes_model):
    return passerby.load(shapes_model)


@pytest.fixture
def masks(monkeypatch):
    """The mask of every scan."""
    seen, propose = [], ClassDetector.propose

    def noting(self, pyramid, search, mask=None, threads=1):
        seen.append(mask)
        return propose(self, pyramid, search, mask, threads)

    monkeypatch.setattr(ClassDetector, "propose", noting)
    return seen


def watch(camera, frames, **options):
    """Each frame's tracks by its time, and all events."""
    found, events = {}, []
    for frame, time in frames:
        found[time] = camera.update(frame, time, **options)
        events += camera.events
    return found, events + camera.finish()


def kinds(events):
    return [event.event for event in events]


def centres(found):
    return (found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2


def ids_on(at, found, start, end):
    """The id of the track that lies on a path at each time, or None."""
    ids = []
    for time, tracks in found.items():
        if start <= time <= end:
            near = np.linalg.norm(centres(tracks) - at(time)[0][1:], axis=1) < SIDE / 3
            ids.append(int(tracks.track_id[near][0]) if near.any() else None)
    return ids


@pytest.mark.parametrize("fps", [2, 5, 12, 30, 60])
def test_a_walker_is_one_visit_that_starts_within_a_second(model, fps):
    found, events = watch(Camera(model), film([WALKER, STATUE], 14, fps))
    start, end = events
    assert (start.event, start.label, end.event, end.track_id) == ("start", "ring", "end", 1)
    assert 1 < start.time <= 2
    assert 9 < end.time < 13.5
    assert set(ids_on(WALKER, found, 2, 9)) == {1}
    assert max(map(len, found.values())) == 1


@pytest.mark.parametrize("weather", WEATHER)
def test_weather_causes_no_alert_and_loses_nobody(model, weather):
    assert len(model.detect(picture(*STATUE(0)), min_confidence=0.5)) == 1
    stays = path("ring", (1, 80, 170), (3, 160, 170), (9, 160, 170))
    found, events = watch(Camera(model), film([stays, STATUE], 8, weather=weather))
    assert kinds(events) == ["start", "end"]
    assert all(len(tracks) == 1 for time, tracks in found.items() if time > 2.2)


def test_someone_who_stands_for_ten_minutes_stays_and_costs_no_scan(model, masks):
    camera = Camera(model)
    for frame, time in film([path("ring", (0, 80, 120), (2, 160, 120), (9, 160, 120))], 8):
        camera.update(frame, time)
    masks.clear()
    times = np.arange(8, 608, 0.5)
    found, events = watch(camera, ((frame, time) for time in times))
    assert kinds(events) == ["end"]
    assert all(tracks.track_id.tolist() == [1] for tracks in found.values())
    assert len(masks) < len(model.classes) * len(times) / 6  # the sweep's


def test_someone_there_from_the_start_is_reported_once_they_move(model):
    waits = path("ring", (0, 100, 120), (20, 100, 120), (24, 220, 120))
    _, events = watch(Camera(model), film([waits], 24, fps=5))
    assert kinds(events) == ["start", "end"]
    assert 20 < events[0].time <= 21


@pytest.mark.parametrize("fps", [5, 25])
def test_a_weak_walker_is_confirmed_within_a_second(model, fps):
    ring = model.classes[model.labels.index("ring")]
    score = model.detect(picture(*WALKER(2)), labels="ring").score[0]
    slope = ring.calibration.slope / 10
    doubting = Calibration(slope=slope, offset=0.4 - slope * score)
    views = (ring.views[0].replace(calibration=doubting),)
    weak = model.replace(classes=(ring.replace(calibration=doubting, views=views),))
    start, _ = watch(Camera(weak), film([WALKER], 4, fps))[1]
    assert start.time <= 2
    assert start.confidence < 0.7


def test_a_very_slow_walker_is_reported(model):
    _, events = watch(Camera(model), film([path("ring", (2, 100, 120), (30, 156, 120))], 30, 5))
    assert kinds(events) == ["start", "end"]
    assert events[0].time < 10


def test_a_car_that_passes_a_statue_does_not_bring_it_to_life(model):
    def car(image, time, _):
        return cv2.rectangle(image, (int(70 * time) - 90, 50, 90, 40), (30, 30, 200), cv2.FILLED)

    assert not watch(Camera(model), film([STATUE], 7, weather=car))[1]


def test_ids_survive_a_crossing(model):
    first = path("ring", (0, 80, 120), (8, 320, 120))
    second = path("ring", (0, 320, 126), (8, 80, 126))
    found, events = watch(Camera(model), film([first, second], 8))
    assert Counter(kinds(events)) == {"start": 2, "end": 2}
    for at in first, second:
        (before,), (after,) = set(ids_on(at, found, 1, 3)), set(ids_on(at, found, 5, 8))
        assert before == after is not None


def test_an_id_survives_a_pillar(model):
    def pillar(image, *_):
        return cv2.rectangle(image, (180, 0, 45, SIZE[1]), (90, 90, 90), cv2.FILLED)

    found, events = watch(Camera(model), film([WALKER], 9, weather=pillar))
    assert kinds(events) == ["start", "end"]
    assert set(ids_on(WALKER, found, 7.5, 9)) == {1}


def test_each_class_has_its_own_tracks_and_options_apply(model):
    paths = [WALKER, path("cross", (1, 320, 50), (5, 180, 50))]

    def started(**options):
        events = watch(Camera(model, **options), film(paths, 4))[1]
        return sorted(event.label for event in events if event.event == "start")

    assert started() == ["cross", "ring"]
    assert started(labels=["cross"]) == started(roi=(0, 0, 400, 85)) == ["cross"]
    assert started(min_height=2 * SIDE) == []
    assert max(map(len, watch(Camera(model, max_detections=1), film(paths, 4))[0].values())) == 1


@pytest.mark.parametrize("jump", [3600, -3600, -0.1])
def test_a_clock_that_is_set_keeps_the_visit(model, jump):
    frames = ((frame, time + jump * (time > 4)) for frame, time in film([WALKER], 8))
    assert kinds(watch(Camera(model), frames)[1]) == ["start", "end"]


def test_a_gap_keeps_the_visit(model):
    frames = ((frame, time) for frame, time in film([WALKER], 9) if not 4 < time < 6)
    found, events = watch(Camera(model), frames)
    assert kinds(events) == ["start", "end"]
    assert set(ids_on(WALKER, found, 6, 9)) == {1}


def test_tracks_and_lines_stretch_with_the_frame(model):
    def doubled(image, time, _):
        return cv2.resize(image, None, fx=2, fy=2) if time > 3 else image

    camera = Camera(model, lines={"gate": ((270, 0), (270, 240))})
    found, events = watch(camera, film([WALKER], 8.5, weather=doubled))
    assert kinds(events) == ["start", "cross", "end"]
    assert events[1].time == pytest.approx(7.2, abs=0.4)
    assert found[8].image_size == (800, 480)
    np.testing.assert_allclose(centres(found[8]), [(610, 240)], atol=12)


def test_zones_and_lines_are_judged_at_the_feet(model):
    zones = {
        "ground": [(150, 130), (250, 130), (250, 170), (150, 170)],
        "air": [(150, 90), (250, 90), (250, 126), (150, 126)],
    }
    lines = {"feet": ((200, 130), (200, 170)), "head": ((200, 90), (200, 126))}
    _, events = watch(Camera(model, zones=zones, lines=lines), film([WALKER], 9))
    assert [(e.event, e.zone, e.line, e.direction) for e in events[1:-1]] == [
        ("enter", "ground", None, None),
        ("cross", None, "feet", "right"),
        ("leave", "ground", None, None),
    ]


def test_an_excluded_area_is_not_scanned(model, masks):
    lower = [(0, 90), (400, 90), (400, 240), (0, 240)]
    assert not watch(Camera(model, excluded=[lower]), film([WALKER], 3.5))[1]
    assert len(masks) == len(model.classes)  # the first frame's
    assert masks[0].corners[:, 3].max() < 105


def test_feet_outside_an_excluded_area_count(model):
    upper = [(0, 0), (400, 0), (400, 126), (0, 126)]
    assert kinds(watch(Camera(model, excluded=[upper]), film([WALKER], 4))[1]) == ["start", "end"]


def test_finishing_leaves_zones_and_never_reuses_an_id(model):
    camera = Camera(model, zones={"all": [(0, 0), (400, 0), (400, 240), (0, 240)]})
    for track_id in 1, 2:
        events = watch(camera, film([WALKER], 3))[1]
        assert kinds(events) == ["start", "enter", "leave", "end"]
        assert {event.track_id for event in events} == {track_id}
        assert camera.finish() == []


@pytest.mark.parametrize(
    ("convert", "order"),
    [
        (lambda rgb: rgb[..., ::-1], "bgr"),
        (lambda rgb: rgb / 255, "rgb"),
        (lambda rgb: encoded(rgb, "BMP"), "bgr"),
        (Image.fromarray, "rgb"),
    ],
)
def test_any_kind_of_image_gives_the_same_tracks(model, convert, order):
    expected = watch(Camera(model), film([WALKER], 3.1, 5))[0][3]
    frames = ((convert(frame), time) for frame, time in film([WALKER], 3.1, 5))
    found = watch(Camera(model), frames, channel_order=order)[0][3]
    assert found[:1].track_id.tolist() == [1]
    np.testing.assert_allclose(found.xyxy, expected.xyxy, atol=1)


def test_a_caller_may_reuse_its_buffer(model):
    buffer = np.empty_like(picture())

    def reused(image, *_):
        buffer[:] = image
        return buffer

    expected = watch(Camera(model), film([WALKER], 3))[1]
    assert watch(Camera(model), film([WALKER], 3, weather=reused))[1] == expected != []


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (500, 3), (20, 20)])
def test_tiny_frames_have_no_tracks(model, shape):
    frames = np.random.default_rng(0).integers(0, 256, (12, *shape, 3), np.uint8)
    assert not watch(Camera(model), zip(frames, range(12), strict=True))[1]


def test_memory_stays_flat(model):
    camera, frames = Camera(model), list(film([WALKER], 14, fps=3))

    def held_after(rounds):
        for frame, time in chain(*[frames] * rounds):
            camera.update(frame, time)
        return len(pickle.dumps(camera)) - len(pickle.dumps(model))

    assert held_after(2) == pytest.approx(held_after(6), rel=0.01)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"zones": {"door": [(0, 0), (5, 5)]}}, r"zones\.door: .*three or more"),
        ({"zones": {"door": [(0.1, 0.1), (0.9, 0.1), (0.9, 0.9)]}}, r"zones\.door: .*pixels"),
        ({"excluded": [(0, 0), (9, 0), (9, 9)]}, r"excluded\.0\.0: expected a point"),
        ({"lines": {"gate": ((1, 1), (1, 1))}}, r"lines\.gate: .*two different"),
        ({"lines": {"gate": ((1, 1), (1, np.nan))}}, r"lines\.gate\.1\.1"),
        ({"labels": "cat"}, "labels: the model has"),
        ({"zone": {}}, "zone: not a known name"),
        ({"threads": 0}, "threads"),
        ({"exhaustive": True}, "exhaustive"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_key(model, settings, words):
    with pytest.raises(OptionError, match=words):
        Camera(model, **settings)


def test_bad_input_is_refused_and_loses_nothing(model):
    with pytest.raises(ModelError, match="needs a detector"):
        Camera("person")
    camera, events = Camera(model), []
    for frame, time in film([WALKER], 3):
        with pytest.raises(OptionError, match="time"):
            camera.update(frame, np.nan)
        with pytest.raises(passerby.ImageError):
            camera.update(b"no picture", time)
        camera.update(frame, time)
        events += camera.events
    assert events + camera.finish() == watch(Camera(model), film([WALKER], 3))[1]


def test_detect_has_no_track_ids(model):
    assert model.detect(picture(*STATUE(0)))[:1].track_id is None


def test_warming_up_leaves_no_kernel_to_compile(data):
    script = """
import itertools, pathlib, sys, passerby
from numba.core.dispatcher import Dispatcher
from passerby.video import read_video

def compiled():
    modules = [m for name, m in list(sys.modules.items()) if name.startswith("passerby")]
    kernels = {k for m in modules for k in vars(m).values() if isinstance(k, Dispatcher)}
    return {(k.__name__, signature) for k in kernels for signature in k.signatures}

camera = passerby.Camera(passerby.load("person"))
camera.warm_up()
before = compiled()
for frame in itertools.islice(read_video(pathlib.Path(sys.argv[1])), 40):
    camera.update(frame if frame.index % 3 else frame.rgb(), frame.time)
assert camera.finish()
assert compiled() == before, compiled() - before
"""
    subprocess.run([sys.executable, "-c", script, data / "cameras" / "pets.mp4"], check=True)


@pytest.mark.parametrize("name", ["person", "person-fast", "person-hausdorff"])
def test_bundled_models_follow_people_and_ignore_a_palm(data, name):
    def visits(clip):
        frames = zip(read_video(data / "cameras" / clip), range(10), strict=False)
        events = watch(Camera(passerby.load(name)), ((f, f.time) for f, _ in frames))[1]
        return kinds(events).count("start")

    assert visits("pets.mp4") == 3
    assert visits("empty-palm.avi") == 0
