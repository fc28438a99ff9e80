"""What one class learns from, and what it holds back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np

from ...datasets.dataset import Dataset, Scene
from ...errors import DataError
from ...progress import Progress, silent
from ...threads import thread_map
from ..empty_scenes import draw_empty_scenes
from ..sampling import BARELY_TALL, Sampler, Source
from .geometry import choose_detail, choose_geometry, is_cropped, least_height
from .layout import choose_views, part_view, shape_source
from .parts import discover_part
from .poses import part_source
from .recipe import DetectorRecipe, ViewRecipe

_AS_THEY_COME = 0.6  # as `Sampler.shrinking`: most samples keep most of their size
_FEWEST_EMPTY = 60
_HELD_EMPTY = 0.4  # are drawn to calibrate on, for each one to learn from

Samplers = tuple[Sampler, Sampler]  # to learn from, and held back


@dataclass(frozen=True, eq=False)
class ClassData:
    """All of a class's views hold the same images back."""

    dataset: Dataset
    class_id: int
    recipe: DetectorRecipe
    progress: Progress = silent
    scratch: Path | None = None  # a folder for drawn scenes; without one, none is drawn

    @property
    def label(self) -> str:
        return self.dataset.labels[self.class_id]

    @cached_property
    def views(self) -> dict[str, ViewRecipe]:
        """The recipe's, unless it leaves views and sizes to the boxes."""
        recipe = self.recipe
        if not any(
            (recipe.views, recipe.part, recipe.min_height, recipe.box_height, recipe.aspect)
        ):
            boxes = np.concatenate([scene.objects(self.class_id) for scene in self.dataset.scenes])
            views = choose_views(boxes)
            if self.with_part:
                views |= part_view(list(self.with_part.values()), least_height(boxes))
            recipe = recipe.replace(views=views)
        return recipe.view_recipes()

    @cached_property
    def split(self) -> tuple[list[Scene], list[Scene]]:
        """With nothing held back, the same scenes serve twice."""
        scenes, share = self.dataset.scenes, self.recipe.held_back
        learnt, held = hold_back(scenes, self.class_id, share) if share else (scenes, scenes)
        if all(self.class_id in scene.incomplete for scene in learnt):
            raise DataError(
                f"every image may hold an unlabelled '{self.label}': none is background"
            )
        return learnt, held

    @cached_property
    def absent(self) -> list[Scene]:
        """The scenes that are known not to show the class."""
        scenes = self.dataset.scenes
        return [
            scene for scene in scenes if self.class_id not in (*scene.classes, *scene.incomplete)
        ]

    @cached_property
    def drawn(self) -> tuple[list[Source], list[Source]]:
        """Empty scenes to learn from and to hold back, as many as the data lacks."""
        wanted = min(self.recipe.empty_scenes, max(2 * len(self.dataset.scenes), _FEWEST_EMPTY))
        if self.scratch is None or (count := wanted - len(self.absent)) <= 0:
            return [], []
        learnt, held = (
            draw_empty_scenes(
                [Source.of(scene, self.class_id) for scene in scenes],
                math.ceil(count * share),
                self.scratch / f"{self.class_id}-{side}",
                np.random.default_rng([self.recipe.seed, side]),
            )
            for side, (scenes, share) in enumerate(zip(self.split, (1, _HELD_EMPTY), strict=True))
        )
        return learnt, held

    @cached_property
    def with_part(self) -> dict[Path, Source]:
        """Each image with the boxes of the class's distinctive part, if it has one."""
        empty = [Source.of(scene, self.class_id) for scene in self.absent] + self.drawn[0]
        learnt = [Source.of(scene, self.class_id) for scene in self.split[0]]
        self.progress(task := f"{self.label}: Looking for a distinctive part", 0, 1)
        part = discover_part(learnt, empty, np.random.default_rng(self.recipe.seed))
        sources = [Source.of(scene, self.class_id) for scene in self.dataset.scenes]
        placed = thread_map(part.placed, sources) if part else []
        self.progress(task, 1, 1)
        return {source.path: source for source in placed}

    @cached_property
    def backgrounds(self) -> list[Path]:
        """What to paste tight crops on, if the images are such."""
        if not is_cropped(self.dataset, self.class_id):
            return []
        if paths := [image.path for image in self.absent or self.drawn[0]]:
            return paths
        raise DataError(f"'{self.label}' fills its images, so add some images without it")

    def samplers(self, number: int, name: str, recipe: ViewRecipe) -> Samplers | None:
        """For one view, unless too few objects show it."""
        steps = dict(enumerate(recipe.one_image_in))
        sides: list[list[Source]] = [[], [], []]
        learnt, held, spare = sides
        for side, scenes in enumerate(self.split):
            for k, scene in enumerate(scenes):
                left_out = k % steps.get(scene.source, 1)
                sides[2 if left_out else side].append(self._source(scene, recipe))
        if not _shows_objects(learnt):
            return None
        window, min_height = choose_geometry(learnt + held, recipe, bool(self.backgrounds))
        title = f"{self.label}, {name}" if len(self.views) > 1 else self.label
        sampler = Sampler(
            learnt + self.drawn[0],
            window,
            min_height,
            recipe.augmentation,
            (self.recipe.seed, number, 0),
            lambda task, done, total: self.progress(f"{title}: {task}", done, total),
            choose_detail(window, recipe),
            recipe.overhang,
            self.recipe.auto_exposure,
            bool(self.recipe.despeckle),
            BARELY_TALL if self.recipe.min_height else _AS_THEY_COME,
            self.backgrounds,
        )
        unseen = replace(sampler, sources=held + self.drawn[1], seed=(self.recipe.seed, number, 1))
        if self.recipe.held_back and _shows_objects(held):
            return sampler, replace(unseen, spare=[s for s in spare if len(s.extents)])
        if self.scratch is None:
            return None
        return sampler, replace(
            unseen,
            sources=learnt + self.drawn[1],
            augmentation=recipe.augmentation.harsher(),
            familiar=True,
        )

    def whole_objects(self, min_height: float) -> Sampler:
        """Every held-back object with its own box, at any size."""
        recipe = self.recipe.replace(part=None, min_height=min_height, overhang=(0.45, 0.45))
        samplers = self.samplers(len(self.views), "all views", recipe)
        assert samplers is not None
        window = samplers[1].window.replace(stretches=True)
        # Every view looks at these samples, however fine its window is.
        return replace(samplers[1], window=window, shrinking=_AS_THEY_COME, detail=math.inf)

    def _source(self, scene: Scene, recipe: ViewRecipe) -> Source:
        source = Source.of(scene, self.class_id)
        if recipe.part == "distinctive":
            return self.with_part.get(scene.path, source.only(np.zeros(len(source.extents), bool)))
        if recipe.part:
            return part_source(scene, self.class_id, recipe.part)
        return shape_source(source, recipe.shapes) if recipe.shapes else source


def _shows_objects(sources: Sequence[Source]) -> bool:
    return any(len(source.extents) for source in sources)


def hold_back(
    scenes: Sequence[Scene], class_id: int, share: float
) -> tuple[list[Scene], list[Scene]]:
    """Scenes to learn from and to hold back, in runs: neighbouring frames are often alike."""
    run = int(np.clip(len(scenes) // 200, 1, 16))
    held = np.arange(len(scenes)) // run % round(1 / share) == 1
    showing = np.flatnonzero([len(scene.objects(class_id)) for scene in scenes])
    if held[showing].all() or not held[showing].any():  # a rare class is needed on both sides
        held[showing] = np.arange(len(showing)) % round(1 / share) == 1
    return list(compress(scenes, ~held)), list(compress(scenes, held))
