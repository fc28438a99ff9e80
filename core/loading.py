"""Finding and opening models."""

from os import PathLike
from pathlib import Path

from pydantic import ValidationError

import passerby.models
from passerby.detection.detector import Detector
from passerby.errors import ModelError, explain
from passerby.model_file import read_model

SUFFIX = ".safetensors"


def bundled_models() -> dict[str, Path]:
    """The name and file of each model that comes with Passerby."""
    files = Path(passerby.models.__file__).parent.glob(f"*{SUFFIX}")
    return {path.stem: path for path in sorted(files, key=lambda path: path.stem)}


def load(model: str | PathLike[str] = "person") -> Detector:
    """Open a bundled model by its name, or a model file by its path."""
    bundled = bundled_models()
    path = bundled.get(model, Path(model)) if isinstance(model, str) else Path(model)
    if not path.is_file():
        raise ModelError(f"'{model}' is neither a file nor a bundled model ({', '.join(bundled)})")
    try:
        return Detector.model_validate(read_model(path))
    except ValidationError as error:
        raise ModelError(f"{path} is not a valid model: {explain(error)}") from None
