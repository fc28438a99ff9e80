"""The stages of a detection, as a camera calls them."""

import numpy as np
import pytest

from passerby.boxes import to_xyxy
from passerby.detection.box_regression import reached, reaches
from passerby.detection.class_detector import Objects
from passerby.detection.proposals import scan
from passerby.detection.tiles import Mask, Scales, cover, window_boxes
from passerby.features.window import Window
from passerby.images import read_rgb

WINDOWS = [(Window.around(50, 0.4, 6), (0.25, 0.12)), (Window.around(28, 1, 2), (0.3, 0.3))]


def covered(mask, largest):
    """Each view's boxes, as rows in a fixed order."""
    tiles, found = cover((200, 150), WINDOWS, mask, Scales(1, 3), (2, 4), largest), []
    for view, (window, _) in enumerate(WINDOWS):
        boxes = [np.empty((0, 4))]
        for zoom, first, end in zip(
            tiles.zooms, tiles.starts[:, view], tiles.ends[:, view], strict=True
        ):
            places = np.dstack(np.meshgrid(*map(np.arange, first, end, strict=True))).reshape(-1, 2)
            boxes.append(window_boxes(window, (2, 4), np.array([zoom]), places))
        found.append(sorted(map(tuple, np.vstack(boxes).round(6))))
    return found


def test_tiling_neither_loses_nor_repeats_a_window():
    mask = Mask.everywhere([(50, np.inf), (40, 100)])
    assert covered(mask, (7, 5)) == covered(mask, (1000, 1000))


@pytest.mark.parametrize("seed", range(5))
def test_a_mask_chooses_among_the_windows_of_the_whole_image(seed):
    left, top = np.random.default_rng(seed).uniform(30, 100, 2)
    mask = Mask(
        np.array([[left, top, left + 30, top + 20]]), np.array([[(60, 80), (np.inf, np.inf)]])
    )
    (some, none), (every, _) = (
        covered(mask, (9, 9)),
        covered(Mask.everywhere([(50, 999)] * 2), (999, 999)),
    )
    inside = {
        b
        for b in every
        if left <= b[0] <= left + 30 and top <= b[1] <= top + 20 and 60 <= b[3] <= 80
    }
    assert not none
    assert inside
    assert inside <= set(some) <= set(every)
    assert len(some) < 3 * len(inside)


def test_a_masked_scan_gives_the_scores_of_the_whole_one_and_each_window_once(person, photo):
    (detector,) = person.classes
    search, proposers = detector.search(), [view.proposer for view in detector.views]
    pyramid = person.pyramid(read_rgb(photo), search.scales.finest)
    whole = scan(pyramid, proposers, Mask.everywhere(search.heights), search.scales)[0].best_first()
    around = to_xyxy(whole.boxes[:1] * (1, 1, 2, 2))
    once, twice = (
        scan(pyramid, proposers, Mask(around.repeat(n, 0), search.heights[None]), search.scales)[0]
        for n in (1, 2)
    )
    assert 0 < len(once.scores) == len(twice.scores) < len(whole.scores)
    np.testing.assert_allclose(once.best_first().boxes[0], whole.boxes[0], atol=1e-6)
    assert once.scores.max() == twice.scores.max() == whole.scores[0]


def test_reaches_lead_back_to_the_objects():
    parts = np.array([[50.0, 20, 30, 30], [10, 10, 8, 12]])
    objects = np.array([[55.0, 60, 50, 120], [10, 14, 9, 20]])
    np.testing.assert_allclose(reached(parts, reaches(parts, objects)), objects)


def test_a_large_image_lowers_the_odds_of_lone_small_boxes_alone(person):
    (detector,) = person.classes
    odds = detector.calibration.log_odds

    def lost(heights, times):
        boxes = np.array([(0, 0, 20, height) for height in heights], float)
        scores = detector.calibration.scores(np.full(len(boxes), 3.0))
        found = Objects(boxes, scores, np.zeros((len(boxes), 1), int))
        return 3 - odds(detector.discounted(found, times * detector.calibrated_pixels).scores)

    np.testing.assert_allclose(lost([50], 1), 0, atol=1e-9)
    np.testing.assert_allclose(lost([50], 20), np.log(20))
    np.testing.assert_allclose(lost([250], 20), 0, atol=1e-9)
    np.testing.assert_allclose(lost([50] * 60, 20), 0, atol=1e-9)
