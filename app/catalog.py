"""The models that can be asked for by name. Each is loaded on first use."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

import passerby
from passerby import Classifier, Detector, ModelError, bundled_models
from passerby.loading import SUFFIX, load_as
from passerby.model_file import read_model
from passerby.threads import fulfil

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
        self.models: dict[str, ModelInfo] = {}
        self.damaged: dict[str, str] = {}  # why each of these cannot be used
        for name, path in self._paths.items():
            try:
                self.models[name] = _describe(name, path)
            except ModelError as error:
                self.damaged[name] = str(error)
        self._loading: dict[object, Future[Any]] = {}
        self._lock = threading.Lock()

    def names(self, kind: type[Detector | Classifier]) -> list[str]:
        return [name for name, info in self.models.items() if info.kind == kind.__name__.lower()]

    def check(self, name: str, kind: type[Detector | Classifier]) -> None:
        """Raise an error that lists the models that fit, unless this one does."""
        fitting = self.names(kind)
        if name in fitting:
            return
        if name in self.damaged:
            raise ModelError(self.damaged[name])
        advice = f"choose a {kind.__name__.lower()}: {', '.join(fitting)}"
        if name in self.models:
            raise ModelError(f"'{name}' is a {self.models[name].kind}; {advice}")
        raise UnknownModelError(f"there is no model {name[:100]!r}; {advice}")

    def loading[Kind: (Detector, Classifier)](self, name: str, kind: type[Kind]) -> Future[Kind]:
        """The model with its kernels ready, prepared on a thread of its own if it is new."""
        self.check(name, kind)
        return self._once(name, partial(_prepared, kind, self._paths[name]))

    def loading_for_cameras(self, name: str) -> Future[Detector]:
        """As `loading`, with a camera's kernels too. They take memory, so others go without."""
        loading = self.loading(name, Detector)

        def prepared() -> Detector:
            warm_up(passerby.Camera(loading.result()), self._paths[name])
            return loading.result()

        return self._once((name, "camera"), prepared)

    def _once[Kind: (Detector, Classifier)](
        self, key: object, work: Callable[[], Kind]
    ) -> Future[Kind]:
        with self._lock:
            future = self._loading.get(key)
            if future is None or (future.done() and future.exception()):
                future = self._loading[key] = Future()
                future.set_running_or_notify_cancel()  # so that no one waiter can cancel it
                threading.Thread(target=fulfil, args=(future, work), daemon=True).start()
        return future


def _prepared[Kind: (Detector, Classifier)](kind: type[Kind], path: Path) -> Kind:
    model = load_as(kind, path)
    warm_up(model, path)
    return model


def _describe(name: str, path: Path) -> ModelInfo:
    header = read_model(path, arrays=False)
    try:
        return ModelInfo(
            name=name,
            kind=header["kind"],
            labels=header.get("labels") or [each["label"] for each in header["classes"]],
            description=header["description"],
            size_bytes=path.stat().st_size,
        )
    except (LookupError, TypeError, ValueError) as error:
        raise ModelError(f"{path} is not a valid model: {error}") from error
