"""The cameras file."""

import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    InstanceOf,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

import passerby
from passerby import Detector, OptionError
from passerby.detection.options import DetectOptions
from passerby.errors import explain
from passerby.loading import bundled_models
from passerby.records import Record, require
from passerby.tracking.layout import Layout

from .sources import Source

DEFAULT_FPS = 5


def _addressable(name: str) -> str:
    fits = 0 < len(name) <= 64 and name.isprintable() and "/" not in name and name.strip(". ")
    require(fits, "a camera's name has 1 to 64 characters, and no '/'")
    return name


CameraName = Annotated[str, AfterValidator(_addressable)]


def _folder(info: ValidationInfo) -> Path:
    """Where relative paths start: beside the file."""
    return info.context or Path()


class Table(Record):
    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        require(isinstance(given, dict), "expected a table, under a [heading] of its own")
        for key in given:
            if key not in cls.model_fields:
                near = get_close_matches(key, cls.model_fields, 1)
                advice = "did you mean {}?" if near else "the settings here are {}"
                known = ", ".join(near or cls.model_fields)
                raise ValueError(f"'{key[:60]}' is not a setting; {advice.format(known)}")
        return given


class CameraSettings(Table, Layout, DetectOptions):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    username: str | None = None
    password: SecretStr = SecretStr("")
    source: InstanceOf[Source] | None = None  # None if its frames are pushed over HTTP
    input_options: dict[str, str] = Field(default_factory=dict, repr=False)
    fps: float = Field(DEFAULT_FPS, ge=0.1, le=1000)
    model: str | None = None

    @field_validator("source", mode="before")
    @classmethod
    def _parse_source(cls, given: Any, info: ValidationInfo) -> Source:
        if isinstance(given, Source):
            return given
        require(isinstance(given, str | int), "expected a URL or a path in quotes")
        source = Source.parse(str(given), _folder(info))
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
        file = _folder(info) / model
        return str(file) if model not in bundled_models() and file.is_file() else model

    def given(self, kind: type[Record]) -> dict[str, Any]:
        """Those of `kind`'s fields that were set, so that a `Camera` keeps its own defaults."""
        return {key: getattr(self, key) for key in self.model_fields_set & set(kind.model_fields)}

    def updated(self, **changes: Any) -> Self:
        return self.parse(self.given(type(self)) | changes)

    def camera(self, detector: Detector) -> "passerby.Camera":
        return passerby.Camera(
            detector, threads=1, **self.given(Layout), **self.given(DetectOptions)
        )


class CamerasFile(Table):
    cameras: dict[CameraName, CameraSettings] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        require(self.cameras, 'it names no camera: add [cameras.NAME] with source = "..."')
        return self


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
