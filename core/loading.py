"""Finding and opening models."""

from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

import passerby.models

from .classification.classifier import Classifier
from .detection.detector import Detector
from .errors import ModelError, explain
from .model_file import read_model

SUFFIX = ".safetensors"
BUNDLED = Path(passerby.models.__file__).parent


def bundled_models() -> dict[str, Path]:
    """The name and file of each model that comes with Passerby."""
    files = BUNDLED.glob(f"*{SUFFIX}")
    return {path.stem: path for path in sorted(files, key=lambda path: path.stem)}


def model_path(model: str | PathLike[str]) -> Path:
    bundled = bundled_models()
    path = bundled.get(model, Path(model)) if isinstance(model, str) else Path(model)
    if not path.is_file():
        raise ModelError(f"'{model}' is neither a file nor a bundled model ({', '.join(bundled)})")
    return path


def load(model: str | PathLike[str] = "person") -> Any:
    """Open a `Detector` or a `Classifier`: a bundled one by its name, or a file by its path."""
    path = model_path(model)
    fields = read_model(path)
    try:
        return (Classifier if fields.get("kind") == "classifier" else Detector).model_validate(
            fields
        )
    except ValidationError as error:
        raise ModelError(f"{path} is not a valid model: {explain(error)}") from None


def load_as[Kind: (Detector, Classifier)](kind: type[Kind], model: str | PathLike[str]) -> Kind:
    """As `load`, where only one kind of model will do."""
    loaded = load(model)
    if not isinstance(loaded, kind):
        wanted = kind.__name__.lower()
        headers = {name: read_model(path, arrays=False) for name, path in bundled_models().items()}
        fitting = ", ".join(name for name, header in headers.items() if header["kind"] == wanted)
        raise ModelError(f"'{model}' is a {loaded.kind}; choose a {wanted}: {fitting}")
    return loaded
