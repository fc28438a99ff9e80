"""The validated, immutable pieces that models are made of."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from .errors import OptionError, explain


class Record(BaseModel):
    """Checked when built or loaded, so that kernels can trust its shapes and indices."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        defer_build=True,
    )

    @classmethod
    def parse(cls, settings: dict[str, Any]) -> Self:
        """Built from what a user gave."""
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise OptionError(explain(error)) from None

    def replace(self, **changes: Any) -> Self:
        """A checked copy with some fields changed."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return type(self)(**fields | changes)


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key, unless they name different methods."""
    result = base | changes
    for key, table in changes.items():
        old = base.get(key)
        if isinstance(table, dict) and isinstance(old, dict):
            same_method = table.get("method") in (None, old.get("method"))
            result[key] = merged(old, table) if same_method else table
    return result


def require(condition: Any, problem: str) -> None:
    """Fail a record's validation unless `condition` holds."""
    if not condition:
        raise ValueError(problem)


def _array_of(dtype: type) -> AfterValidator:
    def check(array: np.ndarray) -> np.ndarray:
        require(array.dtype == dtype, f"expected {np.dtype(dtype)}, not {array.dtype}")
        require(array.ndim > 0, "expected an array, not a number")
        require(array.dtype.kind != "f" or np.isfinite(array).all(), "holds NaN or infinity")
        # One memory layout, so that each kernel is compiled once.
        return np.require(array, requirements=["C", "W", "A"])

    return AfterValidator(check)


# TOML has no null, so a recipe switches a setting off with false.
SwitchedOff = BeforeValidator(lambda value: None if value is False else value)

Bytes = Annotated[np.ndarray, _array_of(np.uint8)]
Indices = Annotated[np.ndarray, _array_of(np.uint32)]
Floats = Annotated[np.ndarray, _array_of(np.float32)]
