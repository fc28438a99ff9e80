"""A request's options, from its query and its form alike, over the operator's defaults."""

from collections.abc import Iterable, Mapping
from typing import Any

from fastapi import Request
from pydantic import Field

from passerby import OptionError
from passerby.classification.classifier import ClassifyOptions
from passerby.detection.options import DetectOptions
from passerby.records import Record

from ..cameras.config import CameraName


class DetectQuery(DetectOptions):
    model: str | None = Field(None, description="A detector from /models. Default: person.")


class DrawQuery(DetectQuery):
    draw: bool = Field(False, description="Answer with a JPEG that shows the boxes.")
    patch_map: bool = Field(
        False, description="Answer with a JPEG of a Hausdorff model's patch probabilities."
    )
    camera: CameraName | None = Field(
        None, description="Treat successive images as this camera's frames, and give its tracks."
    )
    time: float | None = Field(
        None,
        ge=-1e15,
        le=1e15,
        description="With camera: the frame's time in seconds. Default: when it arrives.",
    )


class ClassifyQuery(ClassifyOptions):
    model: str | None = Field(None, description="A classifier from /models. Default: person-patch.")


def read_options[Options: Record](
    kind: type[Options], request: Request, form: Mapping[str, bytes], defaults: Mapping[str, Any]
) -> Options:
    """An empty form field counts as not sent, since forms have no other way to say so."""
    fields = [(name, text.decode(errors="replace").strip()) for name, text in form.items()]
    sent = [*request.query_params.multi_items(), *(field for field in fields if field[1])]
    return kind.parse({**defaults, **_each_once(sent)})


def _each_once(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, value in pairs:
        if values.setdefault(name, value) != value:
            raise OptionError(f"{name[:60]}: sent twice, with different values")
    return values


def query_parameters(kind: type[Record]) -> list[dict[str, Any]]:
    """The options as OpenAPI lists them. Lists are separated by commas."""
    return [
        {
            "name": name,
            "in": "query",
            "explode": False,
            "description": schema.get("description", ""),
            "schema": schema,
        }
        for name, schema in kind.model_json_schema()["properties"].items()
    ]
