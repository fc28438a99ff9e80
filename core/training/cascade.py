"""Training the cheap stage. Each round mines the mistakes of the trees so far, then adds more."""

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from ..detection.proposals import Proposer, basic_windows
from ..detection.pyramid import Pyramid
from ..detection.refinement import OUTPUTS
from ..features.channels import CELL_HEIGHT, CELL_WIDTH
from ..records import Record
from ..scoring.cascade import GATE_SCALE, MAX_GATE_TREES, SoftCascade
from ..scoring.trees import Trees
from .boosting import Booster, Boosting
from .examples import Examples
from .harvest import Choose, Harvest
from .views import View, Views

_FLOOR_SAMPLES = 4000


class CascadeRecipe(Record):
    scales_per_octave: int = Field(4, ge=1, le=16)
    positives: PositiveInt = 12_000
    negatives: PositiveInt = Field(10_000, description="in each round")
    mined_images: PositiveInt = Field(300, description="in each round")
    negative_iou: float = Field(0.4, gt=0, le=1)
    gate_trees: int = Field(48, ge=2, le=MAX_GATE_TREES)
    gate: Boosting = Boosting(depth=2, shrinkage=0.5, tests=2048)
    rounds: tuple[PositiveInt, ...] = Field((32, 96, 192), min_length=1, description="new trees")
    boosting: Boosting = Boosting(shrinkage=0.2)
    gate_loss: float = Field(0.02, ge=0, lt=1, description="share of object windows rejected")
    floor_loss: float = Field(0.02, ge=0, lt=1, description="the same, for each later tree")
    size_prior: float = Field(0.0, ge=0)
    merge_softness: PositiveFloat = Field(2.0, description="more lets agreement count for more")
    refiner_examples: PositiveInt = 12_000
    refiner_trees: PositiveInt = 160
    refiner: Boosting = Boosting(depth=5, shrinkage=0.1, tests=384)


def train_proposer(views: Views, held_back: Views, recipe: CascadeRecipe) -> Proposer:
    window = views.window
    shift = CELL_WIDTH / 2 / window.box_width, CELL_HEIGHT / 2 / window.box_height
    size = 2 ** (0.5 / recipe.scales_per_octave)

    def describe(pyramid: Pyramid, boxes: np.ndarray) -> np.ndarray:
        return basic_windows(pyramid, window, boxes)

    def as_scanned(view: View) -> np.ndarray:
        """Objects as far from their nearest window as the scan's grid leaves them."""
        return view.jittered(*shift, size)

    def roughly(view: View) -> np.ndarray:
        return np.vstack([view.jittered(0.2, 0.12, 1.3), view.jittered(0.1, 0.06, 1.15)])

    harvest = Harvest(views, describe)
    capacity = recipe.positives + recipe.negatives * (len(recipe.rounds) + 2)
    examples = Examples(window.basic_cells, capacity, views.new_rng())
    harvest.positives(examples, recipe.positives, as_scanned)
    unseen = _unseen_objects(Harvest(held_back, describe), as_scanned)
    booster = Booster(examples, "logistic", views.new_rng(), views.progress)

    def proposer() -> Proposer:
        gate = booster.trees(slice(recipe.gate_trees))
        trees = (
            booster.trees(slice(len(gate), None)) if len(booster) > len(gate) else _idle(gate, 1)
        )
        cascade = with_floors(gate, trees, unseen, recipe.gate_loss, recipe.floor_loss)
        return Proposer(
            window=window,
            scales_per_octave=recipe.scales_per_octave,
            cascade=cascade,
            refiner=_idle(gate, OUTPUTS),
        )

    def mine(task: str, hardest_first: bool) -> None:
        so_far = proposer()

        def survivors(view: View) -> np.ndarray:
            found = so_far.scan(view.pyramid, view.heights)
            if hardest_first:
                return found.best_first().boxes[:2000]
            return view.rng.permutation(found.boxes)[:2000]

        count, images = recipe.negatives, recipe.mined_images
        harvest.negatives(task, examples, count, images, survivors, recipe.negative_iou)

    harvest.background(examples, recipe.negatives)
    first = recipe.gate_trees // 4 + 1
    booster.grow("Learning the gate (1)", first, recipe.gate, 1 / GATE_SCALE)
    mine("Mining for the gate", hardest_first=False)
    booster.grow("Learning the gate (2)", recipe.gate_trees - first, recipe.gate, 1 / GATE_SCALE)
    for number, trees in enumerate(recipe.rounds, 1):
        mine(f"Mining for the cascade ({number})", hardest_first=number > 1)
        booster.grow(f"Learning the cascade ({number})", trees, recipe.boosting)

    to_refine = Examples(window.basic_cells, recipe.refiner_examples, views.new_rng())
    refiner = harvest.refiner(to_refine, roughly, recipe.refiner_trees, recipe.refiner)
    return proposer().replace(
        refiner=refiner, size_prior=recipe.size_prior, merge_softness=recipe.merge_softness
    )


def with_floors(
    gate: Trees, trees: Trees, objects: np.ndarray, gate_loss: float, floor_loss: float
) -> SoftCascade:
    """A cascade whose floors each reject the given share of these object windows."""
    gated = gate.predict(objects)
    running = gated + np.cumsum(trees.votes(objects), axis=1)
    return SoftCascade(
        gate=gate,
        gate_floor=float(np.quantile(gated, gate_loss)),
        trees=trees,
        floors=np.quantile(running, floor_loss, axis=0).astype(np.float32),
    )


def _unseen_objects(harvest: Harvest, choose: Choose) -> np.ndarray:
    views = harvest.views
    examples = Examples(views.window.basic_cells, _FLOOR_SAMPLES, views.new_rng())
    harvest.positives(examples, _FLOOR_SAMPLES, choose)
    return examples.windows()


def _idle(gate: Trees, outputs: int) -> Trees:
    """One tree that adds nothing, in place of those not trained yet."""
    first = {name: getattr(gate, name)[:1] for name in ("cells", "flips", "thresholds")}
    return gate.replace(**first, leaves=np.zeros((1, 4, outputs), np.float32))
