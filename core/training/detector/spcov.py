"""Training the sp-Cov stage: boosted trees, rounds of hard negatives, and pAUC weights."""

from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from ...detection.exhaustive import propose_exhaustively
from ...detection.spcov_scorer import SpCovScorer
from ...detection.view import View
from ...features.crops import pooled_windows
from ...features.pooled import PooledFeatures
from ...features.window import Window
from ...records import Record, SwitchedOff
from ...scoring.trees import Trees
from ..boosting import Booster, Boosting
from ..examples import Examples
from ..sampling import Sample, Sampler
from .mining import Candidates, Miner, Quotas
from .statistics import most_read
from .weighting import PaucRecipe, pauc_weights

_MINED_CANDIDATES = 2.5  # are scored for each one that is kept
_PILOT = 4  # times fewer examples choose the correlations


class SpCovRecipe(Record):
    method: Literal["sp-cov"] = "sp-cov"
    zoom: float | None = Field(
        None, ge=0.5, le=4, description="the window's size over the cascade's; small ones get most"
    )
    features: PooledFeatures = PooledFeatures()
    most_correlations: int = Field(
        14, ge=0, le=35, description="chosen unless `features` lists them"
    )
    channels: tuple[NonNegativeInt, ...] | None = Field(None, description="use only these")
    positives: PositiveInt = 24_000
    negatives: PositiveInt = Field(10_000, description="in each round")
    mined_images: PositiveInt = Field(900, description="in each round")
    exhaustive_images: NonNegativeInt = Field(8, description="mined without the cascade")
    negative_iou: float = Field(0.4, gt=0, le=1)
    rounds: tuple[PositiveInt, ...] = Field((192, 384, 640), min_length=1, description="new trees")
    boosting: Boosting = Boosting(depth=5, tests=384, revisit=0.4, smoothing=3e-4)
    rejection_loss: float = Field(0.005, ge=0, lt=1, description="share of objects that exit early")
    refiner_examples: PositiveInt = 20_000
    refiner_trees: NonNegativeInt = 200
    refiner: Boosting = Boosting(depth=5, tests=384)
    second_look_above: Annotated[float | None, SwitchedOff] = Field(
        -1, description="the score that earns a second look"
    )
    second_look_below: float | None = Field(None, description="the score that needs none")
    pauc: Annotated[PaucRecipe | None, SwitchedOff] = Field(None, description="seldom a gain")
    gigabytes: float = Field(2.0, gt=0, description="of memory for the examples")

    def add_to(
        self, view: View, candidates: Candidates, sampler: Sampler, held_back: Sampler, images: int
    ) -> View:
        """`view` with this scorer. `images` held-back samples choose the pAUC weights."""
        recipe = self.replace(features=_chosen_features(candidates, sampler.fork(0), self))
        view = view.replace(scorer=_train_scorer(candidates, sampler, recipe))
        return weighed(view, candidates, held_back, images, self.pauc, self.rejection_loss)


def _chosen_features(
    candidates: Candidates, sampler: Sampler, recipe: SpCovRecipe
) -> PooledFeatures:
    features = recipe.features
    if features.correlations is not None or not features.patches or recipe.channels is not None:
        return features
    sizes = {name: getattr(recipe, name) // _PILOT + 1 for name in ("positives", "negatives")}
    small = recipe.replace(
        **sizes, mined_images=recipe.mined_images // _PILOT + 1, rounds=recipe.rounds[:1]
    )
    window = sampler.window.zoomed(recipe.zoom or sampler.detail)
    pilot = _train_trees(candidates, _miner(sampler, window, features), window, small)
    return most_read(features, pilot, recipe.most_correlations)


def _train_scorer(candidates: Candidates, sampler: Sampler, recipe: SpCovRecipe) -> SpCovScorer:
    window = sampler.window.zoomed(recipe.zoom or sampler.detail)
    miner = _miner(sampler, window, recipe.features)
    scorer = SpCovScorer(
        window=window,
        features=recipe.features,
        trees=_train_trees(candidates, miner, window, recipe),
        second_look_above=recipe.second_look_above,
        second_look_below=recipe.second_look_below,
        symmetric=sampler.augmentation.mirror,
    )
    if not recipe.refiner_trees:
        return scorer
    examples = _examples(window, recipe, recipe.refiner_examples)
    return scorer.replace(
        refiner=miner.refiner(examples, _roughly, recipe.refiner_trees, recipe.refiner)
    )


def weighed(
    view: View,
    candidates: Candidates,
    held_back: Sampler,
    images: int,
    pauc: PaucRecipe | None,
    rejection_loss: float,
) -> View:
    """With pAUC weights in the scorer's leaves and on the cascade, and early exits to suit them."""
    scorer = view.scorer
    assert isinstance(scorer, SpCovScorer)
    trees = scorer.trees
    if pauc:
        groups = np.arange(len(trees)) // pauc.trees_per_weight
        starts = np.flatnonzero(np.diff(groups, prepend=-1))

        def votes(windows: np.ndarray) -> np.ndarray:
            return np.add.reduceat(scorer.trees.votes(windows), starts, axis=1)

        tally = partial(scorer.tally, votes=votes)
        weights = pauc_weights(view, candidates, tally, held_back, images, pauc).astype(np.float32)
        trees = trees.replace(leaves=trees.leaves * weights[1:][groups, None, None])
        view = view.replace(cascade_weight=float(weights[0]))
    objects = _miner(held_back, scorer.window, scorer.features).some_objects(trees.window, _closely)
    running = np.cumsum(trees.votes(objects), axis=1)
    # A window that is still likelier an object than not goes on, however few were held back.
    least = np.minimum(np.quantile(running, rejection_loss, axis=0), -1).astype(np.float32)
    return view.replace(scorer=scorer.replace(trees=trees, rejection_thresholds=least))


def _train_trees(
    candidates: Candidates, miner: Miner, window: Window, recipe: SpCovRecipe
) -> Trees:
    sampler, rounds = miner.sampler, len(recipe.rounds)
    quotas = Quotas.of(sampler, recipe.positives, recipe.negatives, recipe.mined_images, rounds)
    easy = quotas.negatives // 8 + 1
    capacity = quotas.first_positives + (quotas.positives + quotas.negatives) * rounds + 2 * easy
    examples = _examples(window, recipe, capacity)
    booster = Booster(examples, "logistic", sampler.new_rng(), sampler.progress)
    scored = int(_MINED_CANDIDATES * 1.5 * quotas.negatives / quotas.images) + 4

    def scorer() -> SpCovScorer:
        return SpCovScorer(window=window, features=recipe.features, trees=booster.trees())

    def mine(task: str) -> None:
        so_far = scorer() if len(booster) else None

        def hardest(sample: Sample) -> np.ndarray:
            found = candidates(sample).take(slice(500))
            found = found.take(sample.is_background(found.boxes, recipe.negative_iou))
            if so_far is None:
                return found.boxes
            boxes, scores = found.take(slice(scored))
            return boxes[np.argsort(-scores - so_far.score_boxes(sample.pyramid, boxes).scores)]

        count = booster.make_room(quotas.negatives)
        miner.negatives(task, examples, count, quotas.images, hardest, recipe.negative_iou)

    def mine_exhaustively() -> None:
        so_far = scorer()

        def peaks(sample: Sample) -> np.ndarray:
            return propose_exhaustively(
                so_far, sampler.overhang, sample.pyramid, sample.heights
            ).boxes

        quota = booster.make_room(easy), recipe.exhaustive_images
        miner.negatives("Mining every window", examples, *quota, peaks, recipe.negative_iou)

    miner.positives(examples, booster.make_room(quotas.first_positives), _closely)
    # The exhaustive search shows this stage windows that the cascade would have rejected.
    miner.background(examples, booster.make_room(easy))
    for number, trees in enumerate(recipe.rounds, 1):
        mine(f"Mining for sp-Cov ({number})")
        if number == 2 and recipe.exhaustive_images:
            mine_exhaustively()
        if number > 1:
            miner.positives(examples, booster.make_room(quotas.positives), _closely)
        booster.grow(f"Learning sp-Cov ({number})", trees, recipe.boosting)
    return booster.trees()


def _miner(sampler: Sampler, window: Window, features: PooledFeatures) -> Miner:
    return Miner(sampler, lambda pyramid, boxes: pooled_windows(pyramid, window, features, boxes))


def _closely(sample: Sample) -> np.ndarray:
    """As far off as the cascade leaves a box."""
    return sample.jittered(0.07, 0.035, 1.07)


def _roughly(sample: Sample) -> np.ndarray:
    return np.vstack([sample.jittered(0.16, 0.09, 1.2), _closely(sample)])


def _examples(window: Window, recipe: SpCovRecipe, capacity: int) -> Examples:
    shape = recipe.features.cells(window)
    cells = np.arange(np.prod(shape)).reshape(shape[0], -1)
    usable = cells if recipe.channels is None else cells[np.isin(range(shape[0]), recipe.channels)]
    return Examples(shape, capacity, recipe.gigabytes, usable.ravel())
