"""Parts from keypoints, and how views fuse."""

from pathlib import Path

import numpy as np
import pytest
from shapes import overlaps

from passerby.datasets.dataset import Scene
from passerby.detection.fusion import group
from passerby.detection.view import FAINT, Sightings
from passerby.images import read_rgb
from passerby.training.detector.poses import part_source

# A figure ten units tall, whose head's centre is at the origin.
FACE = [(0, 0.1), (-0.15, -0.1), (0.15, -0.1), (-0.4, 0), (0.4, 0)]
LIMBS = [
    (x * side, y) for x, y in [(0.9, 1), (1.1, 2.4), (1.1, 3.6), (0.5, 3.6)] for side in (-1, 1)
]
STANDING = [*FACE, *LIMBS, (-0.5, 6), (0.5, 6), (-0.5, 8.5), (0.5, 8.5)]


def scene_of(unit, centre, bottom=9.0, points=STANDING):
    keypoints = np.column_stack([np.array(points) * unit + centre, np.full(17, 2)])
    box = centre[0], centre[1] + (bottom - 1) / 2 * unit, 3 * unit, (bottom + 1) * unit
    return Scene(
        Path(), 1, np.array([box]), np.zeros(1, int), np.zeros(1, bool), keypoints=keypoints[None]
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("part", "height"), [("head-and-shoulders", 3), ("head-to-hips", 5)])
def test_a_part_follows_the_keypoints_wherever_the_box_ends(part, height, seed):
    rng = np.random.default_rng(seed)
    unit, centre = rng.uniform(5, 50), rng.uniform(0, 500, 2)
    for bottom in 9, 4.5:
        scene = scene_of(unit, centre, bottom)
        source = part_source(scene, 0, part)
        ((x, y, _, tall),) = source.truth.objects
        np.testing.assert_allclose([x, tall], [centre[0], height * unit], atol=0.1 * unit)
        assert y - tall / 2 == pytest.approx(centre[1] - 1.2 * unit, abs=0.1 * unit)
        np.testing.assert_array_equal(source.extents, scene.boxes)


@pytest.mark.parametrize(
    ("part", "changes", "kept"),
    [
        ("upright", {}, True),
        ("upright", {"bottom": 5.5}, False),
        ("head-to-hips", {"bottom": 1.5}, False),
        ("head-and-shoulders", {"points": np.array(STANDING) * (1, -1)}, False),
    ],
)
def test_a_person_who_does_not_show_a_part_is_ignored_and_never_background(part, changes, kept):
    truth = part_source(scene_of(10, (100, 100), **changes), 0, part).truth
    assert (len(truth.objects), len(truth.regions)) == (kept, not kept)


def sightings(view, *rows):
    table = np.array(rows, float).reshape(-1, 5)
    return Sightings(table[:, :4], view.calibration.scores(table[:, 4]), table[:, :4])


def test_sightings_of_one_person_join_and_those_of_neighbours_do_not(person):
    body, hips, head = views = person.classes[0].views
    seen = [
        sightings(body, (100, 100, 40, 100, 0)),
        sightings(hips, (104, 100, 40, 100, 0), (110, 100, 40, 100, -1)),
        sightings(head, (300, 100, 40, 100, 2), (100, 100, 40, 100, FAINT - 1)),
    ]
    groups = group(views, seen, (640, 140), 0.7)
    assert groups.members.tolist() == [[-1, -1, 0], [0, 0, -1], [-1, 1, -1]]
    np.testing.assert_allclose(groups.boxes[1], (102, 95, 40, 90))


def test_someone_cut_off_at_the_waist_gets_one_box_unless_walkers_are_asked_for(person, photo):
    left, top, right, bottom = person.detect(photo, views="whole-body").xyxy[0]
    margin, waist = 0.1 * (bottom - top), (top + bottom) / 2
    x, y = int(max(left - margin, 0)), int(max(top - margin, 0))
    near = read_rgb(photo)[y : int(waist), x : int(right + margin)]
    found = person.detect(near)
    assert len(found) == 1
    assert overlaps([left - x, top - y, right - x, waist - y], found.xyxy).max() > 0.6
    assert not len(person.detect(near, views="whole-body"))
