"""The JSON that the service and the command line answer with."""

import json
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field

from passerby import Classification, Detections


def optional(description: str) -> Any:
    """A field that is left out where it does not apply."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


class ImageSize(BaseModel):
    width: int
    height: int

    @classmethod
    def of(cls, found: Detections) -> Self:
        return cls(width=found.image_size[0], height=found.image_size[1])


class Box(BaseModel):
    """Pixels of the upright image at its full size."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def of(cls, *xyxy: float) -> Self:
        x, y, right, bottom = np.round(xyxy, 2).tolist()
        return cls(x=x, y=y, width=round(right - x, 2), height=round(bottom - y, 2))


class Detection(BaseModel):
    label: str
    confidence: float = Field(description="A calibrated probability.")
    score: float = Field(description="The model's raw output.")
    box: Box
    track_id: int | None = optional("In a camera's frames: the same for as long as the visit.")

    @classmethod
    def all_of(cls, found: Detections) -> list[Self]:
        ids = np.full(len(found), None) if found.track_id is None else found.track_id
        columns = found.class_id, found.confidence.round(6), found.score.round(4), found.xyxy, ids
        return [
            cls(
                label=found.labels[class_id],
                confidence=confidence,
                score=score,
                box=Box.of(*xyxy),
                track_id=track_id,
            )
            for class_id, confidence, score, xyxy, track_id in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ]


class CameraEvent(BaseModel):
    event: Literal["start", "end", "enter", "leave", "cross"]
    camera: str
    track_id: int
    label: str
    time: float = Field(description="Seconds from the start of the recording or the watch.")
    confidence: float
    box: Box
    zone: str | None = optional("Of enter and leave.")
    line: str | None = optional("Of cross.")
    direction: str | None = optional("Of cross: left, right, up or down.")
    file: str | None = optional("The recording.")
    timestamp: str | None = optional("Of a live camera: the time in UTC, as in ISO 8601.")
    snapshot: str | None = optional("Of end: the file with the visit's best picture.")
    id: int | None = optional("In the service: it rises with each event, also across restarts.")

    def line_of_json(self) -> str:
        return json.dumps(self.model_dump())


class Occupancy(BaseModel):
    count: int = Field(description="The open visits.")
    zones: dict[str, int] = Field(description="How many of them are in each zone.")


class DetectReply(BaseModel):
    model: str
    image: ImageSize
    min_height: float = Field(description="The shortest height that was searched for.")
    detections: list[Detection] = Field(description="Best first.")
    notice: str | None = optional("Present if the work limit raised the default min_height.")

    @classmethod
    def of(cls, model: str, found: Detections) -> Self:
        return cls(
            model=model,
            image=ImageSize.of(found),
            min_height=found.min_height,
            detections=Detection.all_of(found),
            notice=found.notice,
        )

    def as_detections(self, labels: tuple[str, ...]) -> Detections:
        rows = [
            (d.box.x, d.box.y, d.box.x + d.box.width, d.box.y + d.box.height, d.confidence, d.score)
            for d in self.detections
        ]
        table = np.array(rows).reshape(-1, 6)
        class_id = np.array([labels.index(found.label) for found in self.detections], int)
        size = self.image.width, self.image.height
        return Detections(
            table[:, :4],
            table[:, 4],
            table[:, 5],
            class_id,
            labels,
            size,
            self.min_height,
            self.notice,
        )


class ClassConfidence(BaseModel):
    label: str
    confidence: float


class ClassifyReply(BaseModel):
    model: str
    label: str
    confidence: float
    classes: list[ClassConfidence] = Field(description="Every class, likeliest first.")

    @classmethod
    def of(cls, model: str, result: Classification) -> Self:
        classes = [
            ClassConfidence(label=label, confidence=round(confidence, 6))
            for label, confidence in result.classes.items()
        ]
        return cls(
            model=model, label=result.label, confidence=classes[0].confidence, classes=classes
        )


class ErrorReply(BaseModel):
    error: str = Field(description="What went wrong, and often how to mend it.")
