"""From data and a recipe to a model, of whichever kind they call for."""

import tomllib
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from ..classification.classifier import Classifier
from ..datasets import read_data, read_dataset
from ..datasets.dataset import Dataset, PatchSet
from ..datasets.files import read_text
from ..detection.detector import Detector
from ..errors import DataError, OptionError
from ..loading import BUNDLED
from ..progress import Progress, silent
from .classifier import ClassifierRecipe, train_classifier
from .detector import train_detector
from .recipe import DetectorRecipe

DETECTOR_METHODS = ("sp-cov", "hausdorff", "cascade")


def read_all(sources: Sequence[str | PathLike[str]]) -> Dataset | PatchSet:
    """One source of any kind, or several with boxes."""
    if len(sources) == 1:
        return read_data(sources[0])
    return Dataset.join([read_dataset(source) for source in sources])


def read_recipe(recipe: str | PathLike[str]) -> dict[str, Any]:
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


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key, unless they name different methods."""
    result = base | changes
    for key, table in changes.items():
        old = base.get(key)
        if isinstance(table, dict) and isinstance(old, dict):
            same_method = table.get("method") in (None, old.get("method"))
            result[key] = merged(old, table) if same_method else table
    return result


def train(
    data: Dataset | PatchSet,
    name: str,
    *,
    method: str | None = None,
    recipe: dict[str, Any] | None = None,
    progress: Progress = silent,
) -> Detector | Classifier:
    """A detector from boxes, or a classifier from a folder for each class.

    What cannot be used is added to `data.skipped`.
    """
    settings = recipe or {}
    kind = settings.get("kind", "classifier" if isinstance(data, PatchSet) else "detector")
    # Our own threads fill the cores; more beneath them would only wait for each other.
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
        settings = merged(DetectorRecipe().model_dump(), settings)
        return train_detector(data, DetectorRecipe.parse(settings), name, progress)
