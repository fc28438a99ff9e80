"""The JSON that the service and the command line answer with."""

from typing import Self

import numpy as np
from pydantic import BaseModel, Field

from passerby import Classification, Detections


class ImageSize(BaseModel):
    width: int
    height: int


class Box(BaseModel):
    """Pixels of the upright image at its full size."""

    x: float
    y: float
    width: float
    height: float


class Detection(BaseModel):
    label: str
    confidence: float = Field(description="A calibrated probability.")
    score: float = Field(description="The model's raw output.")
    box: Box


class DetectReply(BaseModel):
    model: str
    image: ImageSize
    min_height: float = Field(description="The shortest height that was searched for.")
    detections: list[Detection] = Field(description="Best first.")
    notice: str | None = Field(
        None,
        description="Present if the work limit raised the default min_height.",
        exclude_if=lambda notice: notice is None,
    )

    @classmethod
    def of(cls, model: str, found: Detections) -> Self:
        corners = found.xyxy.round(2)
        columns = found.class_id, found.confidence.round(6), found.score.round(4), corners
        detections = [
            Detection(
                label=found.labels[class_id],
                confidence=confidence,
                score=score,
                box=Box(x=x, y=y, width=round(right - x, 2), height=round(bottom - y, 2)),
            )
            for class_id, confidence, score, (x, y, right, bottom) in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ]
        size = ImageSize(width=found.image_size[0], height=found.image_size[1])
        return cls(
            model=model,
            image=size,
            min_height=found.min_height,
            detections=detections,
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
