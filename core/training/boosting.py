"""Newton boosting of complete trees, with shrinkage.

Each tree's splits come from a sample of the examples, drawn by the size of their gradients,
and from random tests. Its leaves are then fitted on every example.
"""

from typing import Literal

import numpy as np
from pydantic import Field

from ..jit import index, kernel
from ..progress import Progress, silent
from ..records import Record
from ..scoring.trees import MAX_DEPTH, Ensemble, Trees, child_of
from .examples import Examples
from .splits import draw_near, draw_tests, grow_tree

MAX_STEP = 4.0  # of a leaf, before shrinkage
_UPPER_NODES = 3
_HUBER = 2.0  # larger errors pull no harder


class Boosting(Record):
    depth: int = Field(4, ge=1, le=MAX_DEPTH)
    shrinkage: float = Field(0.1, gt=0, le=1)
    tests: int = Field(512, ge=1, description="tried for each tree")
    revisit: float = Field(0.0, ge=0, le=1, description="share of tests near earlier winners")
    sample: int = Field(8000, ge=10, description="examples that choose a tree's splits")
    smoothing: float = Field(1e-3, ge=0, description="share of all curvature added to each leaf")


class Booster:
    """Adds trees to a running score. Examples may be added between calls of `grow`.

    Logistic loss takes targets of 0 and 1; Huber loss takes any number of outputs.
    """

    def __init__(
        self,
        examples: Examples,
        loss: Literal["logistic", "huber"],
        rng: np.random.Generator,
        progress: Progress = silent,
    ) -> None:
        self.examples, self.loss, self.rng, self.progress = examples, loss, rng, progress
        self._trees: list[tuple[np.ndarray, ...]] = []
        self._scores: np.ndarray | None = None
        self._useful: list[int] = []  # the cells that the trees' upper nodes chose

    def __len__(self) -> int:
        return len(self._trees)

    def grow(self, task: str, count: int, how: Boosting, leaf_step: float = 0) -> None:
        """Add `count` trees. With `leaf_step`, leaves are signed bytes times that step."""
        targets, values = self.examples.targets, self.examples.values
        scores = self._scores_of_all(targets.shape)
        for done in range(count):
            self.progress(task, done, count)
            gradients, curvatures = self._derivatives(scores, targets)
            smoothing = how.smoothing * float(curvatures.sum())
            nodes = self._splits(gradients, curvatures, how, smoothing)
            reached = _leaves_reached(values, 0, len(targets), *nodes)
            leaves = _newton_steps(reached, gradients, curvatures, 2**how.depth, smoothing)
            leaves = how.shrinkage * leaves.clip(-MAX_STEP, MAX_STEP)
            if leaf_step:
                leaves = np.rint(leaves / leaf_step).clip(-127, 127) * leaf_step
            self._trees.append((*nodes, leaves.astype(np.float32)))
            scores += self._trees[-1][-1].take(reached, axis=0)
        self.progress(task, count, count)

    def make_room(self, wanted: int) -> int:
        """Drop the easiest examples until some new ones fit. Returns how many do."""
        examples = self.examples
        count = wanted if examples.holds_all else min(wanted, examples.capacity // 3)
        if (excess := len(examples) + count - examples.capacity) > 0:
            targets = examples.targets
            scores = self._scores_of_all(targets.shape)
            need = np.abs(self._derivatives(scores, targets)[0]).sum(axis=1)
            kept = np.sort(np.argsort(need, kind="stable")[excess:])
            examples.keep(kept)
            self._scores = scores[kept]
        return count

    def trees(self, which: slice = slice(None)) -> Trees:
        pairs, flips, thresholds, leaves = map(np.stack, zip(*self._trees[which], strict=True))
        return Trees(
            window=self.examples.window,
            cells=self.examples.cells[pairs].astype(np.uint32),
            flips=flips,
            thresholds=thresholds,
            leaves=leaves,
        )

    def _scores_of_all(self, shape: tuple[int, ...]) -> np.ndarray:
        scores, known = np.zeros(shape, np.float32), 0
        if self._scores is not None:
            known = len(self._scores)
            scores[:known] = self._scores
        for *nodes, leaves in self._trees:
            scores[known:] += leaves[_leaves_reached(self.examples.values, known, shape[0], *nodes)]
        self._scores = scores
        return scores

    def _derivatives(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
        """The loss's downhill slope (examples, outputs) and its curvature (examples)."""
        if self.loss == "huber":
            return (targets - scores).clip(-_HUBER, _HUBER), np.ones(len(scores), np.float32)
        odds = np.exp(scores.clip(-30, 30))
        wrong = np.where(targets > 0, 1, odds) / (1 + odds)
        return np.where(targets > 0, wrong, -wrong), (odds / (1 + odds) ** 2)[:, 0]

    def _splits(
        self, gradients: np.ndarray, curvatures: np.ndarray, how: Boosting, smoothing: float
    ) -> tuple[np.ndarray, ...]:
        slopes = gradients[:, len(self) % gradients.shape[1]]  # outputs take turns to split
        need = np.abs(slopes) + (np.abs(slopes).mean() if self.loss == "huber" else 0)
        sample, weights = _draw_examples(need, how.sample, self.rng.random())
        pairs, flips = self._tests(how)
        chosen, thresholds = grow_tree(
            self.examples.values,
            sample,
            slopes[sample] * weights,
            curvatures[sample] * weights,
            (pairs, flips),
            how.depth,
            smoothing,
        )
        self._useful += pairs[chosen[:_UPPER_NODES], 0].tolist()
        return pairs[chosen], flips[chosen], thresholds

    def _tests(self, how: Boosting) -> tuple[np.ndarray, np.ndarray]:
        """Most of tens of thousands of cells say little, so some tests go where others won."""
        window, cells = self.examples.window, self.examples.cells
        first = self.rng.integers(len(cells), size=how.tests)
        if count := int(how.revisit * min(how.tests, 2 * len(self._useful))):
            first[:count] = draw_near(window, cells, self.rng.choice(self._useful, count), self.rng)
        return draw_tests(window, cells, first, self.rng)


@kernel
def _draw_examples(need: np.ndarray, count: int, phase: float) -> tuple[np.ndarray, np.ndarray]:
    """Systematic sampling in proportion to `need`: the examples, and weights that undo the bias."""
    step = max(need.astype(np.float64).sum() / count, 1e-300)
    sample, weights = np.empty(len(need), np.int64), np.empty(len(need))
    drawn = 0
    for i in range(len(need)):
        chance = min(need[i] / step, 1.0)
        phase += chance
        if phase >= 1:
            phase -= 1
            sample[drawn], weights[drawn] = i, 1 / chance
            drawn += 1
    return sample[:drawn], weights[:drawn]


@kernel
def _leaves_reached(
    values: np.ndarray,
    start: int,
    end: int,
    pairs: np.ndarray,
    flips: np.ndarray,
    thresholds: np.ndarray,
) -> np.ndarray:
    offsets = (pairs * values.shape[1]).astype(np.uint64).reshape(1, -1, 2)
    nodes = Ensemble(offsets, flips.reshape(1, -1), thresholds.reshape(1, -1), flips)
    data, reached, width = values.reshape(-1), np.zeros(end - start, np.intp), 1
    while width <= len(flips):
        for i in range(end - start):
            reached[i] = child_of(data, start + i, nodes, 0, reached[i])
        width *= 2
    return reached - len(flips)


@kernel
def _newton_steps(
    reached: np.ndarray, gradients: np.ndarray, curvatures: np.ndarray, count: int, smoothing: float
) -> np.ndarray:
    slopes, bends = np.zeros((count, gradients.shape[1])), np.full((count, 1), smoothing + 1e-12)
    for i in range(len(reached)):
        leaf = index(reached[i])
        bends[leaf, 0] += curvatures[i]
        for output in range(gradients.shape[1]):
            slopes[leaf, output] += gradients[i, output]
    return slopes / bends
