"""What the tables of a cameras file have in common."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, ValidationInfo, model_validator

from passerby.records import Record, require


class Table(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)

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


def folder_of(info: ValidationInfo) -> Path:
    """Where relative paths start: beside the file."""
    return info.context or Path()
