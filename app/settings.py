"""The operator's settings, from PASSERBY_* environment variables."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from passerby.errors import OptionError, explain
from passerby.images import MAX_MEGAPIXELS


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PASSERBY_", env_ignore_empty=True, allow_inf_nan=False
    )

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    api_key: SecretStr | None = None
    models_dir: Path | None = None
    detector: str = "person"
    classifier: str = "person-patch"
    threads: int | None = Field(None, ge=1, le=1024)
    queue_size: int = Field(64, ge=0)
    max_upload_mb: float = Field(64, gt=0)
    max_megapixels: float = Field(MAX_MEGAPIXELS, gt=0)
    max_scanned_megapixels: float = Field(16, gt=0)
    upload_timeout: float = Field(15, gt=0)

    @classmethod
    def read(cls, **given: Any) -> Self:
        """The environment's settings, overridden by those given and not None."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise OptionError(f"a PASSERBY_* setting is wrong: {explain(error)}") from None
