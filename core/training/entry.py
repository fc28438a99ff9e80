"""From data and a recipe to a model, of whichever kind they call for."""

import tomllib
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from ..classification.classifier import Classifier
from ..datasets.dataset import Dataset, PatchSet
from ..datasets.files import read_text
from ..datasets.reading import Data, Location, opened
from ..detection.detector import Detector
from ..errors import DataError, OptionError
from ..loading import BUNDLED, SUFFIX
from ..progress import Progress, silent
from ..records import merged
from .classifier.training import ClassifierRecipe, train_classifier
from .detector.recipe import DetectorRecipe, default_settings
from .detector.training import train_detector

DETECTOR_METHODS = ("sp-cov", "hausdorff", "cascade")


def read_recipe(recipe: Location) -> dict[str, Any]:
    """The settings in a TOML file or a bundled model's recipe. `based_on` names another."""
    bundled = BUNDLED / "recipes" / f"{recipe}.toml"
    path = bundled if bundled.is_file() else Path(recipe)
    try:
        settings = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise OptionError(f"{path} is not valid TOML: {error}") from None
    if base := settings.pop("based_on", None):
        if not (BUNDLED / "recipes" / f"{base}.toml").is_file():
            raise OptionError(f"{path}: based_on must name a bundled model, not {base!r}")
        return merged(read_recipe(base), settings)
    return settings


def train(
    data: Data,
    name: str | None = None,
    *,
    out: Location | None = None,
    split: str | None = None,
    method: str | None = None,
    recipe: Location | dict[str, Any] | None = None,
    seed: int | None = None,
    progress: Progress = silent,
) -> Detector | Classifier:
    """Learn a detector from boxes, or a classifier from a folder for each class.

    `data` is an annotation file, a folder or a zip file, or a list of them. `recipe` is a TOML
    file, a bundled model's name or the settings themselves. The model is saved to `out`, if that
    is given, and by default takes that file's name. What cannot be used is logged as a warning.
    """
    if out is not None:
        if Path(out).suffix != SUFFIX:
            raise OptionError(f"out: the name must end in {SUFFIX}")
        Path(out).parent.mkdir(parents=True, exist_ok=True)
    settings = recipe if isinstance(recipe, dict) else read_recipe(recipe) if recipe else {}
    settings = settings | ({} if seed is None else {"seed": seed})
    with opened(data, "train", split) as dataset:
        model = _train(dataset, name or Path(out or "model").stem, method, settings, progress)
    if out is not None:
        model.save(out)
    return model


def _train(
    data: Dataset | PatchSet,
    name: str,
    method: str | None,
    settings: dict[str, Any],
    progress: Progress,
) -> Detector | Classifier:
    kind = settings.get("kind", "classifier" if isinstance(data, PatchSet) else "detector")
    # Our own threads fill the cores; BLAS's and OpenMP's beneath them would only wait.
    with threadpool_limits(1):
        if kind == "classifier":
            defaults = ClassifierRecipe().model_dump(exclude={"tensors"})
            settings = merged(defaults, settings | ({"method": method} if method else {}))
            return train_classifier(data, ClassifierRecipe.parse(settings), name, progress)
        if isinstance(data, PatchSet):
            raise DataError("a detector needs boxes, but this data has a folder for each class")
        if method not in (None, *DETECTOR_METHODS):
            raise OptionError(
                f"method: for boxes choose {', '.join(DETECTOR_METHODS)}, not {method!r}"
            )
        settings = merged(settings, {"scorer": {"method": method}} if method else {})
        settings = merged(default_settings(data), settings)
        return train_detector(data, DetectorRecipe.parse(settings), name, progress)
