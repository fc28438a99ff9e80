"""The tables of the cameras file that say where the service sends events and pictures."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr, ValidationInfo, field_validator

from passerby.records import require

from .sources import checked_url
from .tables import Table, folder_of

QUEUE_SIZE = 1000  # events that may wait for one receiver


def _a_topic(topic: str) -> str:
    fits = re.fullmatch(r"[\w-]+(/[\w-]+)*", topic) and len(topic) <= 200
    require(fits, "expected letters, digits, '_' and '-', with '/' between levels")
    return topic


Topic = Annotated[str, AfterValidator(_a_topic)]


class MqttSettings(Table):
    host: str
    port: int | None = Field(None, ge=1, le=65535)
    username: str | None = None
    password: SecretStr = SecretStr("")
    tls: bool = False
    topic: Topic = "passerby"
    discovery: bool = True
    discovery_prefix: Topic = "homeassistant"

    @field_validator("host")
    @classmethod
    def _host_alone(cls, host: str) -> str:
        fits = re.fullmatch(
            r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*", host
        )
        require(fits, "expected a name or an address alone; the port and login have their own keys")
        return host


class WebhookSettings(Table):
    url: SecretStr
    headers: dict[str, str] = Field(default_factory=dict, repr=False)

    @field_validator("url")
    @classmethod
    def _a_url(cls, url: SecretStr) -> SecretStr:
        return SecretStr(checked_url(url.get_secret_value(), ("http", "https")).geturl())

    @field_validator("headers")
    @classmethod
    def _sendable(cls, headers: dict[str, str]) -> dict[str, str]:
        fits = (re.fullmatch(r"[\w-]+\n[ -~]*", f"{k}\n{v}", re.ASCII) for k, v in headers.items())
        require(all(fits), "expected plain ASCII names and values, each on one line")
        return headers


class SnapshotSettings(Table):
    folder: Path
    max_mb: float = Field(500, gt=0)

    @field_validator("folder")
    @classmethod
    def _beside_the_file(cls, folder: Path, info: ValidationInfo) -> Path:
        return folder_of(info) / folder.expanduser()
