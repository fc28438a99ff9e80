"""The cameras file."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    InstanceOf,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)

import passerby
from passerby import Detector, OptionError
from passerby.detection.options import DetectOptions
from passerby.detection.planning import MAX_SCANNED_MEGAPIXELS
from passerby.errors import explain
from passerby.loading import bundled_models
from passerby.records import Record, require
from passerby.tracking.layout import Layout

from .destinations import MqttSettings, SnapshotSettings, WebhookSettings
from .sources import Source
from .tables import Table, folder_of

DEFAULT_FPS = 5


def _addressable(name: str) -> str:
    fits = 0 < len(name) <= 64 and name.isprintable() and "/" not in name and name.strip(". ")
    require(fits, "a camera's name has 1 to 64 characters, and no '/'")
    return name


CameraName = Annotated[str, AfterValidator(_addressable)]


class CameraSettings(Layout, DetectOptions, Table):
    username: str | None = None
    password: SecretStr = SecretStr("")
    source: InstanceOf[Source] | None = None  # None if its frames are pushed over HTTP
    input_options: dict[str, str] = Field(default_factory=dict, repr=False)
    fps: float = Field(DEFAULT_FPS, ge=0.5, le=1000)
    model: str | None = None

    @field_validator("source", mode="before")
    @classmethod
    def _parse_source(cls, given: Any, info: ValidationInfo) -> Source:
        if isinstance(given, Source):
            return given
        require(isinstance(given, str | int), "expected a URL or a path in quotes")
        source = Source.parse(str(given), folder_of(info))
        username, password = info.data.get("username"), info.data.get("password")
        if username or password:
            require(source.kind == "stream", "only a URL takes a username and a password")
            require(username and password is not None, "the password needs a username")
            return source.with_login(
                info.data["username"], info.data["password"].get_secret_value()
            )
        return source

    @field_validator("model")
    @classmethod
    def _beside_the_file(cls, model: str, info: ValidationInfo) -> str:
        file = folder_of(info) / model
        return str(file) if model not in bundled_models() and file.is_file() else model

    def given(self, kind: type[Record]) -> dict[str, Any]:
        """Those of `kind`'s fields that were set, so that a `Camera` keeps its own defaults."""
        return {key: getattr(self, key) for key in self.model_fields_set & set(kind.model_fields)}

    def updated(self, **changes: Any) -> Self:
        return self.parse(self.given(type(self)) | changes)

    def camera(
        self, detector: Detector, megapixels: float = MAX_SCANNED_MEGAPIXELS
    ) -> passerby.Camera:
        given = self.given(Layout) | self.given(DetectOptions)
        return passerby.Camera(detector, threads=1, max_scanned_megapixels=megapixels, **given)


class CamerasFile(Table):
    cameras: dict[CameraName, CameraSettings] = Field(default_factory=dict)
    mqtt: MqttSettings | None = None
    webhook: WebhookSettings | None = None
    snapshots: SnapshotSettings | None = None


def read_cameras(path: Path) -> CamerasFile:
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
        return CamerasFile.model_validate(tables, context=path.parent)
    except OSError as error:
        problem = f"cannot read it: {error.strerror}"
    except UnicodeError:
        problem = "save it as UTF-8"
    except tomllib.TOMLDecodeError as error:
        problem = f"this is not valid TOML: {error}"
    except ValidationError as error:
        problem = explain(error)
    raise OptionError(f"{path}: {problem}")
