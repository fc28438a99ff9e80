"""What every model has in common."""

from os import PathLike
from pathlib import Path
from typing import Any

from .model_file import write_model
from .records import Record


class Model(Record):
    name: str
    description: str = ""
    provenance: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file. An existing file is replaced only once the new one is whole."""
        write_model(Path(path), self.model_dump())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    __str__ = __repr__
