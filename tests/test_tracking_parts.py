"""Zones and lines against jitter, and a video frame's planes against FFmpeg's conversion."""

import av
import cv2
import numpy as np
import pytest
from filming import SCENERY, shifted

from passerby.tracking.events import Event, Visit
from passerby.tracking.kalman import MovingBox
from passerby.tracking.layout import Coverage, Layout
from passerby.tracking.motion import likeness
from passerby.tracking.pixels import open_pixels
from passerby.tracking.shake import camera_motion
from passerby.video import Frame

SQUARE = [(100, 100), (200, 100), (200, 200), (100, 200)]


def walk(feet, **drawn):
    """The events of someone 100 pixels tall, seen ten times a second."""
    layout, visit = Layout.parse(drawn), Visit(Event("start", 1, "person", 0, 1, (0, 0, 40, 100)))
    events = [e for k, point in enumerate(feet) for e in visit.step(layout, point, k / 10)]
    return [event.direction or event.event for event in events]


@pytest.mark.parametrize(
    ("line", "feet", "expected"),
    [
        (((100, 0), (100, 200)), [(50, 90), (150, 90), (50, 90)], ["right", "left"]),
        (((0, 100), (200, 130)), [(50, 50), (50, 160), (50, 50)], ["down", "up"]),
        (((100, 0), (100, 200)), [(50, 250), (150, 250), (150, 90)], []),  # around its end
        (((100, 0), (100, 200)), [(50, 90), (104, 90), (50, 90)], []),  # a toe over it
        (((100, 0), (100, 200)), [(50, 90), *[(96, 90), (104, 90)] * 9, (150, 90)], ["right"]),
    ],
)
def test_crossings_whichever_way_the_line_is_drawn(line, feet, expected):
    assert walk(feet, lines={"a": line}) == walk(feet, lines={"a": line[::-1]}) == expected


def test_lingering_on_a_border_enters_and_leaves_once():
    jitter = [(100 + 6 * np.sin(k / 3), 150) for k in range(200)]
    assert walk([(50, 150), *jitter, (50, 150)], zones={"a": SQUARE}) == ["enter", "leave"]
    assert walk([(50, 150), (103, 150), (50, 150)], zones={"a": SQUARE}) == []


def test_someone_cut_off_by_the_frame_is_in_a_zone_drawn_to_its_edge():
    feet = Coverage((300, 200), (0, 0, 300, 200), Layout()).feet((150, 170, 40, 100))
    assert walk([feet] * 10, zones={"a": np.array(SQUARE)}) == ["enter"]


def test_the_filter_is_the_textbook_kalman_filter():
    moving, state = MovingBox((0, 0, 1, 1)), np.zeros(2)
    covariance = np.diag([0.04**2, 0.8**2])
    for dt, x in np.random.default_rng(0).uniform((0.05, 0), (0.5, 0.05), (20, 2)):
        step = np.array([[1, dt], [0, 1]])
        noise = 0.35**2 * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])
        state, covariance = step @ state, step @ covariance @ step.T + noise
        gain = covariance[:, 0] / (covariance[0, 0] + 0.04**2)
        state, covariance = (
            state + gain * (x - state[0]),
            covariance - np.outer(gain, covariance[0]),
        )
        moving.predict(dt)
        moving.correct((x, 0, 1, 1), rough=False)
        np.testing.assert_allclose((moving.box[0], moving.velocity[0]), state)


def test_likeness_is_the_correlation():
    first, other = np.random.default_rng(0).uniform(0, 255, (2, 16, 8)).astype(np.float32)
    expected = np.corrcoef(first.ravel(), (first + other).ravel())[0, 1]
    assert likeness(first, first + other) == pytest.approx(expected, abs=0.01)


def test_the_camera_moves_when_the_background_does():
    def grey(image):
        return image[::2, ::2, 1].astype(np.float32)

    motion = camera_motion(grey(SCENERY), 0.6 * grey(shifted(SCENERY, 8, -4)))
    np.testing.assert_allclose(motion @ (100, 60, 1), (104, 58), atol=0.2)
    visited = SCENERY.copy()
    visited[:, 140:260] = SCENERY[:, 130:250]
    assert camera_motion(grey(SCENERY), grey(visited)) is None


@pytest.mark.parametrize(
    ("format_name", "matrix", "aspect", "orientation"),
    [
        ("yuv420p", 1, 1, 1),
        ("yuv420p", 2, 1, 1),
        ("yuv420p", 9, 1, 1),
        ("yuvj420p", 5, 1, 1),
        ("nv12", 1, 1, 1),
        ("yuv420p10le", 1, 1, 1),
        ("yuv420p", 1, 1.5, 6),
    ],
)
def test_a_video_frame_is_read_as_its_rgb_is(format_name, matrix, aspect, orientation):
    smooth = cv2.resize(SCENERY[:30, :50], (398, 238), interpolation=cv2.INTER_LINEAR)
    smooth = smooth // 2 + smooth[..., 1:2] // 2
    stored = av.VideoFrame.from_ndarray(smooth).reformat(format=format_name)
    stored.colorspace = matrix
    frame = Frame(0, 0, 0, stored, aspect, orientation)
    rgb = frame.rgb()
    with open_pixels(frame, "rgb") as lazy, open_pixels(rgb, "rgb") as plain:
        assert lazy.size == plain.size
        for part in np.s_[32:97, 64:151], np.s_[3::7, 6::13], np.s_[:, :]:
            np.testing.assert_allclose(lazy.colours[part], rgb[part].astype(int), atol=5)
        greys = [pixels.greys((10, 20, 200, 220), (20, 19)) for pixels in (lazy, plain)]
    assert likeness(*greys) > 0.9
