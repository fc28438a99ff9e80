"""Training one view: its cascade, its strong method, its box regressor and its confidences."""

from dataclasses import replace

from ...boxes import Scored
from ...detection.proposals import Proposer
from ...detection.suppression import suppress
from ...detection.view import View
from ..sampling import Sample, Sampler
from .box_regression import train_box_regressor
from .calibration import calibrate
from .cascade import Scanner, train_proposer
from .geometry import choose_nms_threshold
from .recipe import ViewRecipe


def train_view(name: str, sampler: Sampler, held_back: Sampler, recipe: ViewRecipe) -> View:
    proposer = train_proposer(sampler.fork(0), held_back.fork(0), recipe.cascade)
    view = bare_view(name, proposer, sampler, recipe)
    if recipe.scorer:
        candidates = Scanner(proposer, recipe.cascade.scales_per_octave).candidates
        samplers = sampler.fork(1), held_back.fork(1)
        view = recipe.scorer.add_to(view, candidates, *samplers, recipe.calibration_samples)
    if recipe.part not in (None, "upright"):
        view = view.replace(box_regressor=train_box_regressor(sampler.fork(2), recipe.box))
    return calibrated(view, held_back.fork(3), recipe)


def bare_view(name: str, proposer: Proposer, sampler: Sampler, recipe: ViewRecipe) -> View:
    return View(
        name=name,
        min_height=sampler.min_height,
        height_share=recipe.height_share,
        proposer=proposer,
        extra_candidates=recipe.extra_candidates,
        likely_score=recipe.likely_score,
        shortlist_overlap=recipe.shortlist_overlap,
        cascade_weight=recipe.cascade_weight,
        nms_threshold=recipe.nms_threshold or choose_nms_threshold(sampler.with_objects),
        context=recipe.company,
    )


def calibrated(view: View, held_back: Sampler, recipe: ViewRecipe) -> View:
    scanner = Scanner(view.proposer, recipe.cascade.scales_per_octave)

    def usually(sample: Sample) -> Scored:
        found = view.rescore(sample.pyramid, view.shortlist(scanner.candidates(sample)))
        return suppress(found, view.nms_threshold)

    def exhaustively(sample: Sample) -> Scored:
        # The view is not calibrated yet, so these are the scorer's own scores.
        return suppress(
            view.search_exhaustively(sample.pyramid, sample.heights), view.nms_threshold
        )

    fits = {"calibration": calibrate("Calibrating", usually, held_back, recipe.calibration_samples)}
    if view.scorer:
        task, samples = "Calibrating the exhaustive search", recipe.exhaustive_samples
        # Each sample takes long, and so few empty scenes would only add noise.
        real = replace(held_back, sources=[s for s in held_back.sources if not s.drawn])
        fits["exhaustive_calibration"] = calibrate(task, exhaustively, real, samples)
    return view.replace(**fits)
