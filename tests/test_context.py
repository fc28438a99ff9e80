import numpy as np
import pytest

from passerby.boxes import Scored
from passerby.detection.context import ContextRescoring
from passerby.scoring.calibration import Calibration


def standing(x, foot, height):
    return x, foot - height / 2, 0.4 * height, height


def changes(boxes, context, slope=1.0):
    """Of each box's log-odds, where all start sure and in this order."""
    scores = np.linspace(9, 8, len(boxes)) / slope
    found = context.rescored(Scored(np.array(boxes, float), scores), Calibration(slope=slope))
    assert (np.diff(found.scores) <= 0).all()
    after = dict(zip(found.boxes[:, 0], found.scores, strict=True))
    return slope * (np.array([after[box[0]] for box in boxes]) - scores)


@pytest.mark.parametrize("growth", [0.1, 0.4, 1.0])
def test_a_height_that_does_not_fit_the_ground_loses_a_bounded_amount(growth):
    crowd = [standing(300 * k, 200 + 40 * k, 60 + 40 * k * growth) for k in range(8)]
    *fitting, giant = changes([*crowd, standing(5000, 200, 190)], ContextRescoring(perspective=2))
    assert min(fitting) > 0
    assert giant == pytest.approx(-2)


@pytest.mark.parametrize("slope", [0.3, 2.0])
def test_only_the_worse_of_two_overlapping_boxes_loses(slope):
    boxes = [standing(x, 200, 100) for x in (0, 20, 100, 130)]  # they share 0.5, then 0.25
    lost = changes(boxes, ContextRescoring(crowding=10, perspective=0), slope)
    np.testing.assert_allclose(lost, [0, -2, 0, 0], atol=1e-9)


def test_a_lone_box_keeps_its_score():
    assert changes([standing(0, 200, 100)], ContextRescoring()) == pytest.approx([0])
