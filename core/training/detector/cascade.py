"""Training the cheap stage. Each round mines the mistakes of the trees so far, then adds more."""

from typing import NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from ...boxes import Scored
from ...detection.proposals import Proposer, scan
from ...detection.refinement import OUTPUTS
from ...detection.tiles import Mask, Scales
from ...features.channels import CELL_HEIGHT, CELL_WIDTH
from ...features.crops import basic_windows
from ...features.pyramid import Pyramid
from ...records import Record
from ...scoring.cascade import GATE_SCALE, MAX_GATE_TREES, SoftCascade
from ...scoring.trees import Trees
from ..boosting import Booster, Boosting
from ..examples import Examples
from ..sampling import Sample, Sampler
from .mining import Miner, Quotas

_GIGABYTES = 1.0
_MINED_WINDOWS = 500


class CascadeRecipe(Record):
    scales_per_octave: int = Field(4, ge=1, le=16)
    positives: PositiveInt = 24_000
    negatives: PositiveInt = Field(16_000, description="in each round")
    mined_images: PositiveInt = Field(900, description="in each round")
    negative_iou: float = Field(0.4, gt=0, le=1)
    gate_trees: int = Field(96, ge=2, le=MAX_GATE_TREES)
    gate: Boosting = Boosting(depth=2, shrinkage=0.4, tests=1024, revisit=0.3, sample=5000)
    gate_lead: float = Field(0.5, ge=0, description="by which a neighbour may lead a window")
    rounds: tuple[PositiveInt, ...] = Field((64, 160, 320), min_length=1, description="new trees")
    boosting: Boosting = Boosting(depth=5, shrinkage=0.2, tests=384, revisit=0.3, smoothing=3e-4)
    gate_loss: float = Field(0.06, ge=0, lt=1, description="share of object windows rejected")
    rejection_loss: float = Field(0.06, ge=0, lt=1, description="the same, for each later tree")
    size_prior: float | None = Field(None, ge=0, description="by default chosen from the boxes")
    merge_softness: PositiveFloat = Field(4.0, description="more lets agreement count for more")
    refiner_examples: PositiveInt = 24_000
    refiner_trees: PositiveInt = 128
    refiner: Boosting = Boosting(depth=5, shrinkage=0.15, tests=384, sample=5000)


class Scanner(NamedTuple):
    """One view's cheap stage on its own."""

    proposer: Proposer
    scales_per_octave: int

    def survivors(self, sample: Sample) -> Scored:
        scales = Scales(sample.heights[0] / self.proposer.window.box_height, self.scales_per_octave)
        return scan(sample.pyramid, [self.proposer], Mask.everywhere([sample.heights]), scales)[0]

    def candidates(self, sample: Sample) -> Scored:
        # The size prior goes by the heights in a real image.
        boxes, scores = self.survivors(sample)
        boxes, scores = self.proposer.merged(Scored(boxes * sample.reduction, scores))
        return Scored(boxes / sample.reduction, scores)


def train_proposer(sampler: Sampler, held_back: Sampler, recipe: CascadeRecipe) -> Proposer:
    window = sampler.window
    shift = CELL_WIDTH / 2 / window.box_width, CELL_HEIGHT / 2 / window.box_height
    size = 2 ** (0.5 / recipe.scales_per_octave)

    size_prior = _size_prior(sampler) if recipe.size_prior is None else recipe.size_prior

    def describe(pyramid: Pyramid, boxes: np.ndarray) -> np.ndarray:
        return basic_windows(pyramid, window, boxes)

    def as_scanned(sample: Sample) -> np.ndarray:
        """Objects as far from their nearest window as the scan's grid leaves them."""
        return sample.jittered(*shift, size)

    def roughly(sample: Sample) -> np.ndarray:
        return np.vstack([sample.jittered(0.2, 0.12, 1.3), sample.jittered(0.1, 0.06, 1.15)])

    miner, rounds = Miner(sampler, describe), len(recipe.rounds) + 1
    quotas = Quotas.of(sampler, recipe.positives, recipe.negatives, recipe.mined_images, rounds)
    capacity = quotas.first_positives + (quotas.positives + quotas.negatives) * (rounds + 1)
    examples = Examples(window.basic_cells, capacity, _GIGABYTES)
    booster = Booster(examples, "logistic", sampler.new_rng(), sampler.progress)
    miner.positives(examples, booster.make_room(quotas.first_positives), as_scanned)
    unseen = Miner(held_back, describe).some_objects(window.basic_cells, as_scanned)

    def proposer() -> Proposer:
        gate = booster.trees(slice(recipe.gate_trees))
        trees = (
            booster.trees(slice(len(gate), None)) if len(booster) > len(gate) else _idle(gate, 1)
        )
        return Proposer(
            window=window,
            overhang=sampler.overhang,
            cascade=with_rejection(gate, trees, unseen, recipe),
            refiner=_idle(gate, OUTPUTS),
            size_prior=size_prior,
            merge_softness=recipe.merge_softness,
        )

    def mine(task: str, hardest_first: bool) -> None:
        so_far = Scanner(proposer(), recipe.scales_per_octave)

        def survivors(sample: Sample) -> np.ndarray:
            found = so_far.survivors(sample)
            boxes = (
                found.best_first().boxes if hardest_first else sample.rng.permutation(found.boxes)
            )
            return boxes[:_MINED_WINDOWS]

        count = booster.make_room(quotas.negatives)
        miner.negatives(task, examples, count, quotas.images, survivors, recipe.negative_iou)

    miner.background(examples, booster.make_room(quotas.negatives))
    first = recipe.gate_trees // 4 + 1
    booster.grow("Learning the gate (1)", first, recipe.gate, 1 / GATE_SCALE)
    mine("Mining for the gate", hardest_first=False)
    booster.grow("Learning the gate (2)", recipe.gate_trees - first, recipe.gate, 1 / GATE_SCALE)
    for number, trees in enumerate(recipe.rounds, 1):
        mine(f"Mining for the cascade ({number})", hardest_first=number > 1)
        miner.positives(examples, booster.make_room(quotas.positives), as_scanned)
        booster.grow(f"Learning the cascade ({number})", trees, recipe.boosting)

    to_refine = Examples(window.basic_cells, recipe.refiner_examples, _GIGABYTES)
    refiner = miner.refiner(to_refine, roughly, recipe.refiner_trees, recipe.refiner)
    return proposer().replace(refiner=refiner)


def with_rejection(
    gate: Trees, trees: Trees, objects: np.ndarray, recipe: CascadeRecipe
) -> SoftCascade:
    """A cascade whose thresholds each reject the recipe's share of these object windows."""
    gated = gate.predict(objects)
    running = gated + np.cumsum(trees.votes(objects), axis=1)
    return SoftCascade(
        gate=gate,
        gate_threshold=float(np.quantile(gated, recipe.gate_loss)),
        gate_lead=recipe.gate_lead,
        trees=trees,
        rejection_thresholds=np.quantile(running, recipe.rejection_loss, axis=0).astype(np.float32),
    )


def _size_prior(sampler: Sampler) -> float:
    """Where most objects are far taller than the least height, small windows are mostly parts."""
    heights = np.concatenate([source.truth.objects[:, 3] for source in sampler.sources])
    return float(np.clip(8 * np.log2(np.median(heights) / (2 * sampler.min_height)), 0, 10))


def _idle(gate: Trees, outputs: int) -> Trees:
    """One tree that adds nothing, in place of those not trained yet."""
    first = {name: getattr(gate, name)[:1] for name in ("cells", "flips", "thresholds")}
    return gate.replace(**first, leaves=np.zeros((1, 4, outputs), np.float32))
