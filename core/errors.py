"""Errors that a user can mend. Each message names the cause."""

from collections.abc import Sequence
from typing import Any, Protocol


class PasserbyError(ValueError):
    """Bad input of any kind."""


class ImageError(PasserbyError):
    """An image cannot be read."""


class ImageTooLargeError(ImageError):
    """An image is past a stated limit."""


class ModelError(PasserbyError):
    """A model is unknown, damaged or of the wrong kind."""


class OptionError(PasserbyError):
    """An option or recipe setting is out of range."""


class DataError(PasserbyError):
    """Annotations or saved detections cannot be used."""


class Invalid(Protocol):
    def errors(self) -> Sequence[Any]: ...


def explain(error: Invalid) -> str:
    """The first few problems that pydantic found, on one line."""
    problems = []
    for problem in error.errors()[:3]:
        place = ".".join(str(step)[:60] for step in problem["loc"] if step != "query")
        unknown = problem["type"] == "extra_forbidden"
        message = "not a known name" if unknown else problem["msg"].removeprefix("Value error, ")
        problems.append(f"{place}: {message}" if place else message)
    return "; ".join(problems)
