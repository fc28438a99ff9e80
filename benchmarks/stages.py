"""What each stage earns: the same candidates ranked three ways, and `exhaustive=True`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import typer

import passerby
from benchmarks.common import MIN_HEIGHTS, labelled, miss_rate, print_table, timed, with_one_view

CASCADE_WEIGHTS = {"the cascade's score": 1000, "the second stage's": 0, "both": None}


def main(every: int = 1, every_for_hausdorff: int = 36) -> None:
    """The exhaustive search is slow, so the options leave it only every n-th image."""
    sets = {name: labelled(name) for name in MIN_HEIGHTS}

    def rankings() -> Iterator[tuple[Any, ...]]:
        for name in "person", "person-hausdorff":
            model = passerby.load(name)
            view = model.classes[0].views[0].replace(context=None)  # it suits the usual weights
            for ranking, weight in CASCADE_WEIGHTS.items():
                weighted = view if weight is None else view.replace(cascade_weight=weight)
                ranked = with_one_view(model, weighted)
                rates = (miss_rate(ranked, sets[k], min_height=h) for k, h in MIN_HEIGHTS.items())
                yield f"`{name}` by {ranking}", *rates

    def searches() -> Iterator[tuple[Any, ...]]:
        for name, step in ("person", every), ("person-hausdorff", every_for_hausdorff):
            images = sets["test-inria"][::step]
            measure = partial(
                timed, miss_rate, passerby.load(name), images, min_height=90, views="whole-body"
            )
            measure()  # loads the kernels
            (fast, fast_ms), (slow, slow_ms) = measure(), measure(exhaustive=True)
            yield f"`{name}`", len(images), fast, slow, round(slow_ms / fast_ms)

    print_table(("Log-average miss rate, %", *MIN_HEIGHTS), rankings())
    print_table(("test-inria", "Images", "Fast path", "Exhaustive", "Times slower"), searches())


if __name__ == "__main__":
    typer.run(main)
