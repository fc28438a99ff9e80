"""Random forests, as flat arrays."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..jit import kernel
from ..records import Bytes, Floats, Indices, Record, require

WHOLE_VOTE = 255  # what a leaf divides among the classes


class RandomForest(Record):
    """A node's left child is the next node. A leaf has no right child, and casts a ballot.

    A ballot lists only the classes that it gives a share, and leaves that agree use the same one.
    """

    kind: Literal["forest"] = "forest"
    inputs: int = Field(ge=1)
    outputs: int = Field(ge=2, le=100_000)
    roots: Indices
    rights: Indices  # 0 in a leaf
    columns: Indices  # the input that a node tests, or the ballot of a leaf
    thresholds: Floats
    ballots: Indices  # where each starts in the next two arrays, and where the last one ends
    classes: Indices
    shares: Bytes  # of WHOLE_VOTE

    @model_validator(mode="after")
    def _check(self) -> Self:
        count = len(self.rights)
        shapes = {self.rights.shape, self.columns.shape, self.thresholds.shape}
        require(shapes == {(count,)}, "the forest's arrays differ in length")
        require(self.roots.ndim == 1 and self.roots.size and self.roots.max() < count, "bad roots")
        inner = self.rights > 0
        forward = (self.rights > np.arange(count)) & (self.rights < count)
        require(forward[inner].all(), "a node's child must come after it")
        limits = np.where(inner, min(self.inputs, 2**32), len(self.ballots) - 1)
        require((self.columns < limits).all(), "a node names an unknown input or ballot")
        require(self.ballots.ndim == 1, "the ballots must be a list")
        shapes = {self.classes.shape, self.shares.shape}
        require(shapes == {(self.ballots.max(),)}, "the ballots do not fit their shares")
        require((self.classes < self.outputs).all(), "a ballot names an unknown class")
        return self

    def vote_shares(self, vectors: np.ndarray) -> np.ndarray:
        """Eq. 3.6: each class's probability, averaged over the trees, shape (n, outputs)."""
        require(vectors.shape[1:] == (self.inputs,), f"expected vectors of {self.inputs} numbers")
        votes = np.zeros((len(vectors), self.outputs), np.float32)
        nodes = self.roots, self.rights, self.columns, self.thresholds
        ballots = self.ballots, self.classes, self.shares
        _vote(np.ascontiguousarray(vectors, np.float32), *nodes, *ballots, votes)
        return votes / (WHOLE_VOTE * len(self.roots))

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return np.log(self.vote_shares(vectors) + 0.5 / len(self.roots))


@kernel
def _vote(
    vectors: np.ndarray,
    roots: np.ndarray,
    rights: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    ballots: np.ndarray,
    classes: np.ndarray,
    shares: np.ndarray,
    votes: np.ndarray,
) -> None:
    for root in roots:
        for i in range(len(vectors)):
            node = root
            while rights[node]:
                right = vectors[i, columns[node]] > thresholds[node]
                node = rights[node] if right else np.uint32(node + 1)
            for k in range(ballots[columns[node]], ballots[columns[node] + 1]):
                votes[i, classes[k]] += shares[k]
