"""Pasted occluders, and what a training sample knows about them."""

import numpy as np
import pytest
from PIL import Image

from passerby.evaluation.detection import Truth
from passerby.features.window import Window
from passerby.training.augmentation import Augmentation
from passerby.training.occlusion import Occluders, hidden_shares
from passerby.training.sampling import Sampler, Source

BOX = np.array([[80.0, 100, 40, 100]])
RED, GREEN, BLUE = 255 * np.eye(3, dtype=np.uint8)


def test_occluders_come_from_every_side_and_hide_the_share_asked_for():
    rng, shares, sides = np.random.default_rng(0), [], set()
    # Objects everywhere, so that no occluder is cut from the image itself.
    everything = np.array([(x, y, 1.0, 1) for x in range(1, 200, 8) for y in range(1, 200, 8)])
    for _ in range(100):
        rgb, photo = np.full((200, 200, 3), RED), np.full((30, 30, 3), GREEN)
        hidden = Occluders(least=0.4, most=0.4, decoys=0).paste(rgb, BOX, everything, [photo], rng)
        assert not (rgb[~hidden] != RED).any()
        assert (rgb[hidden] == GREEN).all()
        inside = hidden[50:150, 60:100]
        shares.append(inside.mean())
        assert hidden_shares(hidden, BOX) == pytest.approx(shares[-1])
        sides.add(np.argmax([inside[0].mean(), inside[-1].mean(), *inside[:, [0, -1]].mean(0)]))
    assert np.median(shares) == pytest.approx(0.4, abs=0.03)
    assert len(sides) == 4


@pytest.mark.parametrize("occluders", [None, Occluders()])
def test_a_sample_knows_its_keypoints_and_its_hidden_pixels(occluders, tmp_path):
    rgb = np.full((200, 300, 3), BLUE)
    rgb[50:150, 60:100], rgb[60:76, 64:80] = RED, GREEN
    Image.fromarray(rgb).save(tmp_path / "a.png")
    points = np.array([[(72, 68), (np.nan, np.nan)]])
    source = Source(tmp_path / "a.png", Truth(BOX, BOX[:0]), BOX, keypoints=points)
    how = Augmentation(rotation=5, light=0, tint=0, degraded=0, occluded=1, occluders=occluders)
    sampler = Sampler([source], Window.around(50, 0.4, 6), 50, how, (0,))
    seen = 0
    for sample in sampler.visit("", [source], 24, lambda sample: sample):
        for (known, unknown), box in zip(sample.keypoints, sample.truth.objects, strict=True):
            x, y = known.astype(int)
            assert np.isnan(unknown).all()
            assert hidden_shares(sample.hidden, box[None]) > 0
            if not sample.hidden[y, x]:
                assert sample.rgb[y, x].argmax() == 1
                seen += 1
    assert seen > 5
