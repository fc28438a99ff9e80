"""The models that can be asked for by name. Each is loaded on first use."""

import threading
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from passerby import Classifier, Detector, ModelError, bundled_models, load
from passerby.loading import SUFFIX, Kind
from passerby.model_file import read_model

from .warming import warm_up


class UnknownModelError(ModelError):
    """No model has this name."""


class ModelInfo(BaseModel):
    name: str
    kind: Literal["detector", "classifier"]
    labels: list[str]
    description: str
    size_bytes: int


class Catalog:
    """The bundled models and those of one folder, which win where names are the same."""

    def __init__(self, folder: Path | None = None, *files: Path) -> None:
        if folder and not folder.is_dir():
            raise ModelError(f"the folder of extra models, {folder}, does not exist")
        found = sorted(folder.glob(f"[!.]*{SUFFIX}")) if folder else []
        self._paths = bundled_models() | {path.stem: path for path in (*found, *files)}
        self.models = {name: _describe(name, path) for name, path in self._paths.items()}
        self._loaded: dict[str, Detector | Classifier] = {}
        self._locks = {name: threading.Lock() for name in self._paths}

    def names(self, kind: type[Kind]) -> list[str]:
        return [name for name, info in self.models.items() if info.kind == kind.__name__.lower()]

    def check(self, name: str, kind: type[Kind]) -> None:
        """Raise an error that lists the models that fit, unless this one does."""
        fitting = self.names(kind)
        if name in fitting:
            return
        advice = f"choose a {kind.__name__.lower()}: {', '.join(fitting)}"
        if name in self.models:
            raise ModelError(f"'{name}' is a {self.models[name].kind}; {advice}")
        raise UnknownModelError(f"there is no model {name[:100]!r}; {advice}")

    def get(self, name: str, kind: type[Kind]) -> Kind:
        """The model, with its kernels ready."""
        self.check(name, kind)
        with self._locks[name]:
            if name not in self._loaded:
                loaded = load(self._paths[name])
                warm_up(loaded, self._paths[name])
                self._loaded[name] = loaded
        model = self._loaded[name]
        if not isinstance(model, kind):
            raise ModelError(f"the file of '{name}' has changed: restart the service")
        return model


def _describe(name: str, path: Path) -> ModelInfo:
    header = read_model(path, arrays=False)
    try:
        return ModelInfo(
            name=name,
            kind=header["kind"],
            labels=header.get("labels") or [finder["label"] for finder in header["finders"]],
            description=header["description"],
            size_bytes=path.stat().st_size,
        )
    except (LookupError, TypeError, ValueError) as error:
        raise ModelError(f"{path} is not a valid model: {error}") from error
