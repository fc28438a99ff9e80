"""Training a whole detector from a data set."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from passerby.dataset import Dataset
from passerby.detection.detector import Detector
from passerby.detection.finder import Finder
from passerby.detection.window import Window
from passerby.progress import Progress, silent
from passerby.training.calibration import calibrate
from passerby.training.cascade import train_proposer
from passerby.training.recipe import DetectorRecipe
from passerby.training.spcov import add_spcov
from passerby.training.views import Views

Item = TypeVar("Item")


def hold_back(items: Sequence[Item], share: float) -> tuple[list[Item], list[Item]]:
    """Those to learn from and those held back, in runs: neighbouring frames are often alike."""
    run = int(np.clip(len(items) // 200, 1, 16))
    held = np.arange(len(items)) // run % round(1 / share) == 1
    return [items[k] for k in np.flatnonzero(~held)], [items[k] for k in np.flatnonzero(held)]


def class_views(dataset, class_id, recipe, progress=silent):
    window = Window.around(recipe.box_height, recipe.aspect, recipe.context)
    return [
        Views(s, class_id, window, recipe.min_height, recipe.augmentation, (recipe.seed, class_id, k), progress)
        for k, s in enumerate(hold_back(dataset.scenes, recipe.held_back))
    ]
