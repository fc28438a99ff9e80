"""Write COCO annotations for the extra scenes that the person models train on.

    python extra_scenes.py SOURCES BASE/annotations.json

SOURCES holds clones of GitHub's jeremiastraub/CountNet, smsjb/voc and
emanhamed/Houses-dataset; the result is SOURCES/annotations.json. Images that the base
training set already has are left out. Needs transformers and timm, which Passerby does not.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image

LABELLER = "facebook/detr-resnet-50"
SURE = 0.95
ASPECTS = (0.24, 0.48)  # a standing person; wider boxes are seated or half-hidden people
MIN_HEIGHT = 70
MAX_HIDDEN = 0.3


def whole_people(corners: np.ndarray, scores: np.ndarray, width: int, height: int) -> np.ndarray:
    """Boxes (x, y, w, h) of the sure, standing people whom nobody nearer hides."""
    corners, scores = corners[scores > 0.5], scores[scores > 0.5]
    size = corners[:, 2:] - corners[:, :2]
    common = np.minimum(corners[:, None, 2:], corners[:, 2:])
    common = (common - np.maximum(corners[:, None, :2], corners[:, :2])).clip(0).prod(axis=2)
    nearer = corners[:, 3] > corners[:, None, 3]
    hidden = (common * nearer).sum(axis=1) / size.prod(axis=1)
    aspect = size[:, 0] / size[:, 1]
    inside = (corners[:, :2] > 3).all(axis=1) & (corners[:, 2:] < (width - 3, height - 3)).all(1)
    keep = (scores > SURE) & inside & (hidden < MAX_HIDDEN) & (size[:, 1] >= MIN_HEIGHT)
    keep &= (aspect > ASPECTS[0]) & (aspect < ASPECTS[1])
    return np.hstack([corners[:, :2], size])[keep]


def crowds(sources: Path, used: set[str]) -> Iterator[tuple[Path, np.ndarray]]:
    """ShanghaiTech B scenes and their model-labelled people."""
    import torch
    from transformers import AutoImageProcessor, DetrForObjectDetection

    processor = AutoImageProcessor.from_pretrained(LABELLER, size={"height": 672, "width": 896})
    model = DetrForObjectDetection.from_pretrained(LABELLER).eval()
    for path in sorted(sources.glob("CountNet/datasets/ShanghaiTech_B/*/images/*.jpg")):
        if f"{path.parts[-3].removesuffix('_data')}_{path.name}" in used:
            continue
        image = Image.open(path).convert("RGB")
        with torch.inference_mode():
            output = model(**processor(images=image, return_tensors="pt"))
        (found,) = processor.post_process_object_detection(output, 0.5, [image.size[::-1]])
        person = found["labels"] == model.config.label2id["person"]
        corners, scores = found["boxes"][person].numpy(), found["scores"][person].numpy()
        yield path, whole_people(corners, scores, *image.size)


def empty_scenes(sources: Path, used: set[str]) -> Iterator[Path]:
    """Houses, and the VOC photos whose labels name no person."""
    for path in sorted(sources.glob("voc/Annotations/*.xml")):
        names = {name.text for name in ElementTree.parse(path).iter("name")}
        image = path.parents[1] / "JPEGImages" / f"{path.stem}.jpg"
        if "person" not in names and image.name not in used and image.exists():
            yield image
    yield from (p for p in sorted(sources.glob("Houses-dataset/*/*.jpg")) if p.name not in used)


def main(sources: Path, base: Path) -> None:
    used = {Path(image["file_name"]).name for image in json.loads(base.read_text())["images"]}
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []

    def add(path: Path, **fields: Any) -> None:
        name = path.relative_to(sources).as_posix()
        images.append({"id": len(images) + 1, "file_name": name, **fields})

    for path, boxes in crowds(sources, used):
        if len(boxes):
            add(path, not_exhaustive_category_ids=[1])
        for box in boxes.astype(float).round(1).tolist():
            place = {"id": len(annotations) + 1, "image_id": len(images), "bbox": box}
            annotations.append({**place, "category_id": 1, "iscrowd": 0, "labelled_by": "model"})
    for path in empty_scenes(sources, used):
        add(path)
    coco = {"images": images, "annotations": annotations}
    coco["categories"] = [{"id": 1, "name": "person"}]
    (sources / "annotations.json").write_text(json.dumps(coco))
    print(f"{len(images)} images, {len(annotations)} model-labelled people")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
