"""Drawn data sets, in each annotation format, and other things that several tests need."""

import io
import json

import cv2
import numpy as np
from PIL import Image

LABELS = ("cross", "ring")
SIZE = (240, 160)


def texture(rng, size=SIZE):
    coarse = rng.integers(40, 150, (size[1] // 8 + 1, size[0] // 8 + 1, 3), np.uint8)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def draw_shape(image, label, box):
    x, y, w, h = box
    if label == "ring":
        cv2.ellipse(
            image, (x + w // 2, y + h // 2), (w // 2 - 2, h // 2 - 2), 0, 0, 360, (250,) * 3, 4
        )
    else:
        cv2.line(image, (x, y), (x + w, y + h), (250,) * 3, 3)
        cv2.line(image, (x + w, y), (x, y + h), (250,) * 3, 3)


def draw_scene(rng):
    image, boxes = texture(rng), []
    for half, label in enumerate(rng.permutation(LABELS).tolist()):
        h = int(rng.integers(26, 46))
        w = h if label == "ring" else 2 * h
        box = [120 * half + int(rng.integers(0, 120 - w)), int(rng.integers(0, 160 - h)), w, h]
        draw_shape(image, label, box)
        boxes.append((label, box))
    return image, boxes


def draw_scenes(folder, count, seed):
    """{file name: [(label, [x, y, w, h])]}"""
    folder.mkdir(parents=True, exist_ok=True)
    rng, scenes = np.random.default_rng(seed), {}
    for k in range(count):
        image, scenes[f"scène_{k:02}.png"] = draw_scene(rng)
        Image.fromarray(image).save(folder / f"scène_{k:02}.png")
    return scenes


def coco_of(scenes):
    images = [{"id": k, "file_name": name} for k, name in enumerate(scenes, 1)]
    boxes = [(k, *box) for k, listed in enumerate(scenes.values(), 1) for box in listed]
    annotations = [
        {"id": n, "image_id": k, "category_id": LABELS.index(label) + 5, "bbox": box, "iscrowd": 0}
        for n, (k, label, box) in enumerate(boxes, 1)
    ]
    categories = [{"id": k + 5, "name": label} for k, label in enumerate(LABELS)]
    return {"images": images, "annotations": annotations, "categories": categories}


def write_coco(folder, scenes, name="labels.json"):
    (folder / name).write_text(json.dumps(coco_of(scenes)))
    return folder / name


def write_voc(folder, scenes):
    folder.mkdir(exist_ok=True)
    for name, boxes in scenes.items():
        objects = "".join(
            f"<object><name>{label}</name><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
            f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>\n"
            for label, (x, y, w, h) in boxes
        )
        text = f"<annotation>\n<filename>{name}</filename>\n{objects}</annotation>\n"
        (folder / name).with_suffix(".xml").write_text(text, "utf-8")


def write_yolo(folder, scenes):
    folder.mkdir(parents=True, exist_ok=True)
    for name, boxes in scenes.items():
        lines = [
            f"{LABELS.index(label)} {(x + w / 2) / 240} {(y + h / 2) / 160} {w / 240} {h / 160}\n"
            for label, (x, y, w, h) in boxes
        ]
        (folder / name).with_suffix(".txt").write_text("".join(lines))


def draw_patches(folder, count, seed):
    """A folder for each class, of patches in several sizes."""
    rng = np.random.default_rng(seed)
    for label in LABELS:
        (folder / label).mkdir(parents=True)
        for k in range(count):
            side = int(rng.integers(30, 60))
            image = texture(rng, (side, side))
            draw_shape(image, label, (3, 3, side - 6, side - 6))
            Image.fromarray(image).save(folder / label / f"{k}.png")
    return folder


def encoded(image, format_name="JPEG", **options):
    file = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file, format_name, **options)
    return file.getvalue()


def overlaps(first, second):
    """The IoU of each pair of (left, top, right, bottom) boxes."""
    a, b = np.array(first, float).reshape(-1, 1, 4), np.array(second, float).reshape(1, -1, 4)
    common = (np.minimum(a, b)[..., 2:] - np.maximum(a, b)[..., :2]).clip(0).prod(-1)
    areas = (a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1)
    return common / (areas - common)
