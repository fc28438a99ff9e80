"""Errors that a user can mend. Each message names the cause."""

from pydantic import ValidationError


class PasserbyError(ValueError):
    """Bad input of any kind."""


class ImageError(PasserbyError):
    """An image cannot be read."""


class ModelError(PasserbyError):
    """A model is unknown, damaged or of the wrong kind."""


class OptionError(PasserbyError):
    """An option or recipe setting is out of range."""


class DataError(PasserbyError):
    """Annotations or saved detections cannot be used."""


def explain(error: ValidationError) -> str:
    """The first few problems that pydantic found, on one line."""
    problems = []
    for problem in error.errors()[:3]:
        place = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{place}: {message}" if place else message)
    return "; ".join(problems)
