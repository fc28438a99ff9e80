"""The operator's settings, from PASSERBY_* environment variables."""

from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import parse_qsl

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from passerby.detection.options import DetectOptions
from passerby.errors import OptionError, explain
from passerby.images import MAX_MEGAPIXELS


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PASSERBY_", env_ignore_empty=True, allow_inf_nan=False
    )

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    zmq: str | None = None
    cameras: Path | None = None
    api_key: SecretStr | None = None
    models_dir: Path | None = None
    detector: str = "person"
    classifier: str = "person-patch"
    detect_defaults: Annotated[dict[str, str], NoDecode] = {}
    threads: int | None = Field(None, ge=1, le=1024)
    queue_size: int = Field(64, ge=0)
    max_upload_mb: float = Field(64, gt=0)
    max_megapixels: float = Field(MAX_MEGAPIXELS, gt=0)
    max_decoding_mb: float = Field(1000, gt=0)
    max_scanned_megapixels: float = Field(16, gt=0)
    max_pushed_cameras: int = Field(32, ge=0)
    upload_timeout: float = Field(15, gt=0)

    @field_validator("port", mode="before")
    @classmethod
    def _not_a_service_link(cls, port: Any) -> Any:
        """Kubernetes sets PASSERBY_PORT=tcp://ADDRESS:PORT for a Service named passerby."""
        return cls.model_fields["port"].default if str(port).startswith("tcp://") else port

    @field_validator("detect_defaults", mode="before")
    @classmethod
    def _as_a_query(cls, given: Any) -> Any:
        options = dict(parse_qsl(given, strict_parsing=True)) if isinstance(given, str) else given
        DetectOptions.parse(options)
        return options

    @classmethod
    def read(cls, **given: Any) -> Self:
        """The environment's settings, overridden by those given and not None."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise OptionError(f"a PASSERBY_* setting is wrong: {explain(error)}") from None
