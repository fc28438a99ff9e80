import json
import unicodedata

import numpy as np
import pytest
from PIL import Image
from shapes import LABELS, coco_of, draw_patches, draw_scenes, write_coco, write_voc, write_yolo

from passerby import DataError
from passerby.datasets import read_data, read_dataset
from passerby.datasets.scenes import usable_scenes


def coco_beside(root):
    return write_coco(root, scenes := draw_scenes(root, 3, 0), "any name.txt"), scenes


def coco_2017(root):
    (root / "annotations").mkdir()
    write_coco(root / "annotations", {}, "instances_val2017.json")
    write_coco(
        root / "annotations",
        scenes := draw_scenes(root / "train2017", 3, 0),
        "instances_train2017.json",
    )
    return root, scenes


def coco_split_folders(root):
    write_coco(root / "valid", draw_scenes(root / "valid", 1, 5), "_annotations.coco.json")
    write_coco(
        root / "train", scenes := draw_scenes(root / "train", 3, 0), "_annotations.coco.json"
    )
    return root, scenes


def voc_devkit(root):
    write_voc(root / "Annotations", scenes := draw_scenes(root / "JPEGImages", 4, 0))
    scenes.popitem()
    (root / "ImageSets" / "Main").mkdir(parents=True)
    (root / "ImageSets" / "Main" / "trainval.txt").write_text(
        "".join(f"{n[:-4]}\n" for n in scenes), "utf-8"
    )
    return root, scenes


def voc_flat(root):
    write_voc(root, scenes := draw_scenes(root, 3, 0))
    return root, scenes


def yolo_yaml(root):
    write_yolo(root / "labels" / "train", scenes := draw_scenes(root / "images" / "train", 3, 0))
    (root / "data.yaml").write_text(
        "path: /elsewhere\ntrain: images/train\nnames:\n  0: cross\n  1: ring\n"
    )
    return root, scenes


def yolo_split_folders(root):
    write_yolo(root / "train" / "labels", scenes := draw_scenes(root / "train" / "images", 3, 0))
    (root / "data.yaml").write_text("train: ../train/images\nnames: ['cross', 'ring']\n")
    return root / "data.yaml", scenes


def yolo_flat(root):
    write_yolo(root, scenes := draw_scenes(root, 3, 0))
    (root / "classes.txt").write_text("cross\nring\n")
    return root, scenes


def yolo_darknet(root):
    write_yolo(root / "obj_train_data", scenes := draw_scenes(root / "obj_train_data", 3, 0))
    (root / "obj.names").write_text("cross\nring\n")
    (root / "train.txt").write_text(
        "".join(f"data\\obj_train_data\\{n}\n" for n in scenes), "utf-8"
    )
    return root / "train.txt", scenes


LAYOUTS = [coco_beside, coco_2017, coco_split_folders, voc_devkit, voc_flat]
LAYOUTS += [yolo_yaml, yolo_split_folders, yolo_flat, yolo_darknet]


def as_saved(root):
    pass


def saved_on_windows(root):
    for path in root.rglob("*"):
        if path.suffix in (".txt", ".json", ".xml", ".yaml", ".names"):
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    for path in list(root.rglob("*.png")):
        path.rename(path.with_name(path.name.upper()))


def copied_from_a_mac(root):
    for path in list(root.rglob("*.png")):
        path.rename(path.with_name(unicodedata.normalize("NFD", path.name)))
        path.with_name(f"._{path.name}").write_bytes(b"\0\5")


@pytest.mark.parametrize("change", [as_saved, saved_on_windows, copied_from_a_mac])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_boxes(layout, change, tmp_path):
    source, expected = layout(tmp_path)
    change(tmp_path)
    dataset = usable_scenes(read_dataset(source))
    assert (dataset.labels, dataset.skipped) == (LABELS, [])
    for scene, boxes in zip(dataset.scenes, expected.values(), strict=True):
        assert [dataset.labels[k] for k in scene.classes] == [label for label, _ in boxes]
        centred = [(x + w / 2, y + h / 2, w, h) for _, (x, y, w, h) in boxes]
        np.testing.assert_allclose(scene.boxes, centred)


def test_untidy_boxes_and_images_are_reported_by_file(tmp_path):
    scenes = draw_scenes(tmp_path, 6, 0)
    names = list(scenes)
    scenes[names[0]] += [("ring", [5, 5, 0, 10])]
    scenes[names[1]] += [("ring", [230, 150, 40, 40]), ("ring", [-4, -4, 40, 40])]
    scenes[names[2]] += [("ring", [0, 0, 200, 10])]
    (tmp_path / names[3]).write_text("no image")
    (tmp_path / names[4]).unlink()
    dataset = usable_scenes(read_dataset(write_coco(tmp_path, scenes)))
    reasons = ["no area", "outside the image", None, "not an image", "No such file"]
    for name, reason in zip(names, reasons, strict=False):
        notes = [note for note in dataset.skipped if name in note]
        assert reason in notes[0] if reason else not notes
    assert [len(scene.objects(1)) for scene in dataset.scenes] == [1, 2, 2, 1]


@pytest.mark.parametrize("stated", [(240, 160), (160, 240)], ids=["upright", "as stored"])
def test_boxes_on_a_rotated_photo_land_on_the_upright_image(stated, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (160, 240)).save(tmp_path / "a.jpg", exif=exif)
    coco = coco_of(
        {"a.jpg": [("ring", [10, 20, 30, 40] if stated[0] == 240 else [20, 200, 40, 30])]}
    )
    coco["images"][0] |= {"width": stated[0], "height": stated[1]}
    point = [12, 25, 2] if stated[0] == 240 else [25, 228, 2]
    coco["annotations"][0]["keypoints"] = [*point, 0, 0, 0]
    coco["annotations"].insert(0, coco["annotations"][0] | {"bbox": [0, 0, 0, 0]})
    (tmp_path / "a.json").write_text(json.dumps(coco))
    (scene,) = usable_scenes(read_dataset(tmp_path)).scenes
    assert scene.boxes.tolist() == [[25, 40, 30, 40]]
    assert scene.keypoints.tolist() == [[[12, 25, 2], [0, 0, 0]]]


@pytest.mark.parametrize(
    ("line", "reason"),
    [("0 120 80 30 30", "in pixels"), ("7 .5 .5 .1 .1", "no name"), ("ring .5", "expected")],
)
def test_an_unreadable_yolo_line_spoils_only_its_image(line, reason, tmp_path):
    source, scenes = yolo_flat(tmp_path)
    (tmp_path / next(iter(scenes))).with_suffix(".txt").write_text(line)
    dataset = read_dataset(source)
    assert len(dataset.scenes) == 2
    assert reason in dataset.skipped[0]


def test_a_yolo_outline_becomes_its_box_and_no_file_means_no_objects(tmp_path):
    source, (first, second, _) = yolo_flat(tmp_path)
    (tmp_path / first).with_suffix(".txt").write_text("1 .25 .25 .75 .25 .5 .75")
    (tmp_path / second).with_suffix(".txt").unlink()
    scenes = read_dataset(source).scenes
    assert (scenes[0].boxes.tolist(), len(scenes[1].boxes)) == ([[120, 80, 120, 80]], 0)


def test_a_class_called_train_is_no_split(tmp_path):
    (draw_patches(tmp_path, 2, 0) / "ring").rename(tmp_path / "train")
    assert read_data(tmp_path).labels == ("cross", "train")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b"[1]", "not a COCO"),
        (b'{"images": []}', "annotations"),
        (b'{"\xe9"', "UTF-8"),
    ],
)
def test_a_bad_file_names_its_fault(content, message, tmp_path):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_dataset(tmp_path / "a.json")
