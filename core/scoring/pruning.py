"""Which of a window's patches show the object, and which an occluder (Eq. 3.6).

A small patch says little by itself. So, as the paper's discussion proposes, a logistic regression
revises the forest's answer for each patch by those for the others and by their vectors.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .forest import RandomForest
from .linear import Linear

BACKGROUND, OBJECT, OCCLUDER = range(3)  # the forest's classes; it may lack the last


class Chances(NamedTuple):
    """Each has the shape (windows, patches)."""

    on_object: np.ndarray
    on_occluder: np.ndarray

    def kept(self, least_chance: float, most_hidden: float) -> np.ndarray:
        return (self.on_object >= least_chance) & (self.on_occluder <= most_hidden)


def patch_chances(forest: RandomForest, context: Linear | None, codes: np.ndarray) -> Chances:
    """From the patches' vectors (windows, patches, length)."""
    chances = forest_chances(forest, codes)
    if context:
        chances = expit(context.scores(context_inputs(chances, codes, context.inputs)))
    on_object, *others = chances.reshape(len(codes), -1, codes.shape[1]).swapaxes(0, 1)
    return Chances(on_object, others[0] if others else np.zeros_like(on_object))


def forest_chances(forest: RandomForest, codes: np.ndarray) -> np.ndarray:
    """For each window, every patch's chance of OBJECT, then every patch's of OCCLUDER."""
    shares = forest.vote_shares(codes.reshape(-1, codes.shape[2]))
    return shares.reshape(*codes.shape[:2], -1)[..., OBJECT:].mT.reshape(len(codes), -1)


def context_inputs(chances: np.ndarray, codes: np.ndarray, count: int) -> np.ndarray:
    """`forest_chances`, then the patches' leading components, up to `count` numbers in all."""
    return np.hstack([chances, codes.mT.reshape(len(codes), -1)[:, : count - chances.shape[1]]])


def context_fits(context: Linear, forest: RandomForest, patches: int) -> bool:
    chances = (forest.outputs - OBJECT) * patches
    return context.outputs == chances <= context.inputs <= chances + forest.inputs * patches
