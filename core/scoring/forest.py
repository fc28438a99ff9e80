"""Random forests, as flat arrays."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..jit import kernel
from ..records import Floats, Indices, Record, require


class RandomForest(Record):
    """A node's left child is the next node. A leaf has no right child and votes for one class."""

    kind: Literal["forest"] = "forest"
    inputs: int = Field(ge=1)
    outputs: int = Field(ge=2, le=100_000)
    roots: Indices
    rights: Indices  # 0 in a leaf
    columns: Indices  # the input that a node tests, or the class of a leaf
    thresholds: Floats

    @model_validator(mode="after")
    def _check(self) -> Self:
        count = len(self.rights)
        shapes = {self.rights.shape, self.columns.shape, self.thresholds.shape}
        require(shapes == {(count,)}, "the forest's arrays differ in length")
        require(self.roots.ndim == 1 and self.roots.size and self.roots.max() < count, "bad roots")
        inner = self.rights > 0
        forward = (self.rights > np.arange(count)) & (self.rights < count)
        require(forward[inner].all(), "a node's child must come after it")
        limits = np.where(inner, min(self.inputs, 2**32), self.outputs)
        require((self.columns < limits).all(), "a node names an unknown input or class")
        return self

    def vote_shares(self, vectors: np.ndarray) -> np.ndarray:
        """Eq. 3.6: the share of the trees that choose each class, shape (n, outputs)."""
        require(vectors.shape[1:] == (self.inputs,), f"expected vectors of {self.inputs} numbers")
        votes = np.zeros((len(vectors), self.outputs), np.float32)
        nodes = self.roots, self.rights, self.columns, self.thresholds
        _vote(np.ascontiguousarray(vectors, np.float32), *nodes, votes)
        return votes / len(self.roots)

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return np.log(self.vote_shares(vectors) + 0.5 / len(self.roots))


@kernel
def _vote(
    vectors: np.ndarray,
    roots: np.ndarray,
    rights: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    votes: np.ndarray,
) -> None:
    for root in roots:
        for i in range(len(vectors)):
            node = root
            while rights[node]:
                right = vectors[i, columns[node]] > thresholds[node]
                node = rights[node] if right else np.uint32(node + 1)
            votes[i, columns[node]] += 1
