import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from shapes import draw_scenes, write_yolo

import passerby
from passerby.app.cli.inspecting import inspect
from passerby.datasets import read_dataset


@pytest.fixture
def export(tmp_path):
    root, splits = tmp_path / "export", {}
    for seed, (split, count) in enumerate({"train": 3, "valid": 1}.items()):
        splits[split] = draw_scenes(root / split / "images", count, seed)
        write_yolo(root / split / "labels", splits[split])
    for k in range(7):
        (root / "train" / "labels" / f"lost{k}.txt").write_text("0 .5 .5 .1 .1")
    (root / "classes.txt").write_text("cross\nring\n")
    return root, splits["train"]


def test_the_summary_shows_each_split_and_groups_what_is_skipped(export, capsys):
    root, scenes = export
    inspect(root)
    shown = capsys.readouterr().out
    rings = sorted(box[3] for boxes in scenes.values() for label, box in boxes if label == "ring")
    for expected in (
        "YOLO, split train (also val)\n  3 images of 240x160, 0 without objects",
        f"ring: 3 objects in 3 images, {rings[0]} to {rings[2]} px tall, median {rings[1]}x",
        "skipped 7: labels that match no image",
        "lost4.txt\n    and 2 more",
        "split val (also train)\n  1 image of",
    ):
        assert expected in shown
    inspect(root, every=True)
    assert "lost6.txt" in capsys.readouterr().out


def test_boxes_are_drawn_and_written_as_coco(export, tmp_path):
    (root, scenes), out = export, tmp_path / "out" / "train.json"
    for _ in range(2):
        inspect(root, draw=tmp_path / "drawn", coco=out)
    coco = COCO(out)
    for image, (name, boxes) in zip(coco.imgs.values(), scenes.items(), strict=True):
        assert (out.parent / image["file_name"]).samefile(root / "train" / "images" / name)
        written = coco.imgToAnns[image["id"]]
        assert [(coco.cats[a["category_id"]]["name"], a["bbox"]) for a in written] == boxes
        x, y, _, h = boxes[0][1]
        with Image.open(tmp_path / "drawn" / f"{name}.jpg") as drawn:
            red, green, _ = np.asarray(drawn, int)[y + h // 2, x + 1]
        assert green > red + 60
    assert all(scene.path.is_file() for scene in read_dataset(out).scenes)


def test_nothing_of_the_data_is_written_over(export):
    root, _ = export
    for output in {"coco": root / "classes.txt"}, {"draw": root / "train" / "images"}:
        with pytest.raises(passerby.OptionError, match=r"your own|own images"):
            inspect(root, **output)


def test_the_trainer_is_imported_only_when_it_is_used():
    script = """
import sys, passerby, passerby.app.cli.main, passerby.app.service.application
heavy = ("passerby.training", "sklearn", "matplotlib")
passerby.evaluate
assert not any(name in sys.modules for name in heavy), [n for n in heavy if n in sys.modules]
from passerby import train
assert "passerby.training" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
