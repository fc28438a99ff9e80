"""Training the sp-Cov stage: boosted trees, rounds of hard negatives, and pAUC weights."""

from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from ..detection.exhaustive import propose_exhaustively
from ..detection.finder import Finder
from ..detection.pyramid import Pyramid
from ..detection.spcov_scorer import SpCovScorer, pooled_cells, pooled_windows
from ..detection.window import Window
from ..features.pooled import PooledFeatures
from ..records import Record
from .boosting import Booster, Boosting
from .examples import Examples
from .harvest import Harvest
from .views import View, Views
from .weighting import PaucRecipe, pauc_weights

_MINED_CANDIDATES = 32


class SpCovRecipe(Record):
    method: Literal["sp-cov"] = "sp-cov"
    zoom: float = Field(1.0, ge=0.5, le=4, description="the window's size over the cascade's")
    features: PooledFeatures = PooledFeatures()
    channels: tuple[NonNegativeInt, ...] | None = Field(None, description="use only these")
    positives: PositiveInt = 10_000
    negatives: PositiveInt = Field(10_000, description="in each round")
    mined_images: PositiveInt = Field(400, description="in each round")
    exhaustive_images: NonNegativeInt = Field(16, description="mined without the cascade")
    negative_iou: float = Field(0.4, gt=0, le=1)
    rounds: tuple[PositiveInt, ...] = Field((128, 384), min_length=1, description="new trees")
    boosting: Boosting = Boosting()
    refiner_examples: PositiveInt = 10_000
    refiner_trees: NonNegativeInt = 200
    refiner: Boosting = Boosting(depth=5, tests=384)
    second_look_above: float | None = Field(-1, description="the score that earns a second look")
    pauc: PaucRecipe | None = PaucRecipe()
    gigabytes: float = Field(2.0, gt=0, description="of memory for the examples")


def add_spcov(
    finder: Finder, views: Views, held_back: Views, images: int, recipe: SpCovRecipe
) -> Finder:
    """`finder` with an sp-Cov scorer. `images` held-back views choose the pAUC weights."""
    scorer = _train_scorer(finder, views, recipe).replace(
        second_look_above=recipe.second_look_above, symmetric=views.augmentation.mirror
    )
    finder = finder.replace(scorer=scorer)
    return weigh_trees(finder, scorer, held_back, images, recipe.pauc) if recipe.pauc else finder


def weigh_trees(
    finder: Finder, scorer: SpCovScorer, held_back: Views, images: int, recipe: PaucRecipe
) -> Finder:
    """Fold pAUC weights into the scorer's leaves and the cascade's weight."""
    groups = np.arange(len(scorer.trees)) // recipe.trees_per_weight
    starts = np.flatnonzero(np.diff(groups, prepend=-1))

    def votes(pyramid: Pyramid, boxes: np.ndarray) -> np.ndarray:
        windows = pooled_windows(pyramid, scorer.window, scorer.features, boxes)
        return np.add.reduceat(scorer.trees.votes(windows), starts, axis=1)

    weights = pauc_weights(finder, votes, held_back, images, recipe).astype(np.float32)
    trees = scorer.trees.replace(leaves=scorer.trees.leaves * weights[1:][groups, None, None])
    return finder.replace(scorer=scorer.replace(trees=trees), cascade_weight=weights[0])


def _train_scorer(finder: Finder, views: Views, recipe: SpCovRecipe) -> SpCovScorer:
    window, features = views.window.zoomed(recipe.zoom), recipe.features
    harvest = Harvest(
        views, lambda pyramid, boxes: pooled_windows(pyramid, window, features, boxes)
    )
    easy = recipe.negatives // 8 + 1
    capacity = recipe.positives + recipe.negatives * len(recipe.rounds) + 2 * easy
    examples = _examples(window, recipe, capacity, views)
    booster = Booster(examples, "logistic", views.new_rng(), views.progress)

    def scorer() -> SpCovScorer:
        return SpCovScorer(window=window, features=features, trees=booster.trees())

    def mine(task: str) -> None:
        so_far = scorer() if len(booster) else None

        def candidates(view: View) -> np.ndarray:
            found = finder.proposer.propose(view.pyramid, view.heights).take(slice(500))
            found = found.take(view.is_background(found.boxes, recipe.negative_iou))
            if so_far is None:
                return found.boxes
            boxes, scores = found.take(slice(_MINED_CANDIDATES))
            return boxes[np.argsort(-scores - so_far.score_boxes(view.pyramid, boxes).scores)]

        quota = recipe.negatives, recipe.mined_images
        harvest.negatives(task, examples, *quota, candidates, recipe.negative_iou)

    def mine_exhaustively() -> None:
        so_far = scorer()

        def peaks(view: View) -> np.ndarray:
            return propose_exhaustively(so_far, view.pyramid, view.heights).boxes

        quota = easy, recipe.exhaustive_images
        harvest.negatives("Mining every window", examples, *quota, peaks, recipe.negative_iou)

    harvest.positives(examples, recipe.positives, lambda view: view.jittered(0.07, 0.035, 1.07))
    # The exhaustive search shows this stage windows that the cascade would have rejected.
    harvest.background(examples, easy)
    for number, trees in enumerate(recipe.rounds, 1):
        mine(f"Mining for sp-Cov ({number})")
        if number == 2 and recipe.exhaustive_images:
            mine_exhaustively()
        booster.grow(f"Learning sp-Cov ({number})", trees, recipe.boosting)
    trained = scorer()
    if not recipe.refiner_trees:
        return trained
    examples.release()
    to_refine = _examples(window, recipe, recipe.refiner_examples, views)
    refiner = harvest.refiner(to_refine, _roughly, recipe.refiner_trees, recipe.refiner)
    return trained.replace(refiner=refiner)


def _roughly(view: View) -> np.ndarray:
    return np.vstack([view.jittered(0.16, 0.09, 1.2), view.jittered(0.07, 0.035, 1.07)])


def _examples(window: Window, recipe: SpCovRecipe, capacity: int, views: Views) -> Examples:
    shape = pooled_cells(window, recipe.features)
    cells = np.arange(np.prod(shape)).reshape(shape[0], -1)
    usable = cells if recipe.channels is None else cells[np.isin(range(shape[0]), recipe.channels)]
    return Examples(shape, capacity, views.new_rng(), recipe.gigabytes * 1e9, usable.ravel())
