"""What each part of sp-Cov earns: the supplement's Tables 1 to 4, sp-LBP and the pAUC weights.

Each variant is a small second stage, trained behind the cascade of `person`. It alone ranks the
candidates, as the cascade's score would hide the differences.
"""

from collections.abc import Iterator
from typing import Any

import typer
from threadpoolctl import threadpool_limits

import passerby
from benchmarks.common import MIN_HEIGHTS, labelled, miss_rate, people, print_table, with_one_view
from passerby.datasets.scenes import usable_scenes
from passerby.detection.view import View
from passerby.features.channels import CHANNELS
from passerby.features.spcov import IMAGE_MAPS, STATISTICS
from passerby.records import merged
from passerby.training.detector.cascade import Scanner
from passerby.training.detector.class_data import ClassData
from passerby.training.detector.recipe import DetectorRecipe
from passerby.training.detector.spcov import SpCovRecipe
from passerby.training.entry import read_recipe

BUDGET = {
    "positives": 8000,
    "negatives": 12_000,
    "mined_images": 1000,
    "exhaustive_images": 0,
    "rounds": [400],
    "refiner_trees": 0,
    "pauc": None,
    "features": {"lbp": False},
}
GROUPS = {"LOC": (0, 1), "G1": (2, 3), "G2": (4, 5), "ORI": (6, 7, 8)}  # indices of the nine maps


def of_groups(*names: str) -> dict[str, Any]:
    """The baseline's plain channels, and the statistics among these groups' maps."""
    maps, plain = {m for name in names for m in GROUPS[name]}, CHANNELS + IMAGE_MAPS
    chosen = [k for k, pair in enumerate(STATISTICS * 3, plain) if maps.issuperset(pair)]
    return {"channels": [*range(plain), *chosen]}


VARIANTS: dict[str, dict[str, Any]] = {
    "All features, patches of 4, 8 and 16, max-pooling over 4": {},
    "Baseline: no covariances": of_groups(),
    **{
        f"Baseline + LOC + {groups}": of_groups("LOC", *groups.split(" + "))
        for groups in ("ORI", "G1", "G2", "ORI + G1", "ORI + G2", "G1 + G2")
    },
    **{
        f"Patches of {' and '.join(map(str, sizes))}": {"features": {"patches": sizes}}
        for sizes in ([4], [8], [16], [4, 8], [4, 16], [8, 16])
    },
    "Average pooling": {"features": {"pooling": "average"}},
    **{f"Pooling over {size}": {"features": {"pool_size": size}} for size in (6, 8, 10)},
    "With sp-LBP": {"features": {"lbp": True}},
}


def main() -> None:
    person, recipe = passerby.load("person"), DetectorRecipe.parse(read_recipe("person"))
    dataset, sets = usable_scenes(people("train")), {k: labelled(k) for k in MIN_HEIGHTS}

    (detector,) = person.classes
    body, how = detector.views[0].replace(context=None), recipe.view_recipes()["whole-body"]
    candidates = Scanner(body.proposer, detector.scales_per_octave).candidates

    def trained(change: dict[str, Any], seed: int = 0, cascade_weight: float = 0) -> View:
        samplers = ClassData(dataset, 0, recipe.replace(seed=seed)).samplers(0, body.name, how)
        view = body.replace(cascade_weight=cascade_weight)
        return SpCovRecipe.parse(merged(BUDGET, change)).add_to(view, candidates, *samplers, 900)

    def row(name: str, view: View) -> tuple[Any, ...]:
        model = with_one_view(person, view)
        rates = [miss_rate(model, sets[k], min_height=h) for k, h in MIN_HEIGHTS.items()]
        return name, *rates, sum(rates) / len(rates)

    def rows() -> Iterator[tuple[Any, ...]]:
        for name, change in VARIANTS.items():
            yield row(name, trained(change))
        yield row("The first row, another seed", trained({}, seed=1))
        yield row("The first row plus the cascade's score", trained({}, cascade_weight=1))
        yield row("The same with pAUC weights", trained({"pauc": {"trees_per_weight": 50}}, 0, 1))

    with threadpool_limits(1):
        print_table(("Log-average miss rate, %", *MIN_HEIGHTS, "mean"), rows())


if __name__ == "__main__":
    typer.run(main)
