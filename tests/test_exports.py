"""Each labelling tool's own way of writing a box, in files as small as the tool allows."""

import base64
import json
import zipfile

import numpy as np
import pytest
from PIL import Image
from shapes import encoded

from passerby import DataError
from passerby.boxes import to_xyxy
from passerby.datasets import read_all, read_data, read_dataset
from passerby.datasets.scenes import usable_scenes

IMAGE = encoded(Image.new("RGB", (400, 200)), "PNG")
BOX = [("cat", 100, 50, 160, 90)]  # 60 wide and 40 tall
ROW = "0 .325 .35 .15 .2"
NAMES = "names: [cat]\n"


def write(root, files):
    for name, content in files.items():
        content = json.dumps(content) if isinstance(content, dict | list) else content
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            text = json.dumps(content) if isinstance(content, dict | list) else content
            archive.writestr(name, text)
    return path


def boxes_of(dataset):
    return [
        (dataset.labels[k], *box)
        for scene in dataset.scenes
        for k, box in zip(scene.classes, to_xyxy(scene.boxes).round(3).tolist(), strict=True)
    ]


def stems_of(dataset):
    return "".join(scene.path.stem for scene in dataset.scenes)


def voc(corners=(101, 51, 160, 90), extra="", name="a.png"):
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*corners)
    thing = f"<object><name>cat</name><bndbox>{box}</bndbox>{extra}</object>"
    return f"<annotation><filename>{name}</filename>{thing}</annotation>"


def coco(image=None, **annotation):
    return {
        "images": [{"id": 1} | (image or {"file_name": "a.png"})],
        "annotations": [{"image_id": 1, "category_id": 3, "bbox": [100, 50, 60, 40]} | annotation],
        "categories": [{"id": 3, "name": "cat"}],
    }


def labelme(kind, *outlines, **fields):
    shapes = [{"label": "cat", "shape_type": kind, "points": o, "group_id": 1} for o in outlines]
    return {"shapes": shapes, "imagePath": "..\\images\\a.png", "imageData": None} | fields


def cvat(shape, subset="default", name="a"):
    return f'<image name="{name}.png" subset="{subset}" width="400" height="200">{shape}</image>'


def studio(*values, image="/data/upload/3/0a1b2c3d-a.png"):
    result = [{"id": "x", "original_width": 400, "value": value} for value in values]
    cancelled = {"result": [], "was_cancelled": True}
    return [{"data": {"image": image}, "annotations": [{"result": result}, cancelled]}]


CVAT_BOX = '<box label="cat" xtl="100" ytl="50" xbr="160" ybr="90"/>'
PERCENT = {"x": 25, "y": 25, "width": 15, "height": 20}
CAT = {"rectanglelabels": ["cat"]}
CORNERS = [[160, 90], [100, 50]]
TURN = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"

LABELS = {
    "YOLO pose": {
        "labels/a.txt": f"{ROW} .9 .9 .1 .1",
        "pose.yml": f"train: images\nkpt_shape: [2, 2]\n{NAMES}",
    },
    "YOLO pose without its YAML": {"labels/a.txt": f"{ROW} .9 .9 2 0 0 0", "classes.txt": "cat"},
    "YOLO oriented box": {"labels/a.txt": "0 .25 .3 .3 .25 .4 .4 .35 .45", "my.names": "cat"},
    "YOLO from another machine": {
        "labels/a.txt": ROW,
        "cats.yaml": f"path: C:\\Users\\me\\cats\ntrain: images\nval:\ntest: null\n{NAMES}",
        "environment.yml": "name: tools",
    },
    "YOLO beside stray files": {
        "labels/a.png.txt": ROW,
        "classes.txt": "cat",
        "notes.json": {"categories": []},
        "view.xml": "<View/>",
    },
    "COCO turned by CVAT": {"a.json": coco(bbox=[110, 40, 40, 60], attributes={"rotation": 90})},
    "COCO outline": {"a.json": coco(bbox=[], segmentation=[[100, 50, 160, 60, 120, 90]])},
    "LVIS": {"lvis.json": coco({"coco_url": "http://images.example/images/a.png"})},
    "VOC beside settings": {"annotations/a.xml": voc(), "training/cloud.yml": "tier: basic"},
    "VOC in a split": {"annotations/train/a.xml": voc()},
    "VOC turned by CVAT": {"Annotations/a.xml": voc((111, 41, 150, 100), TURN)},
    "Labelme rectangle": {"json/a.json": labelme("rectangle", CORNERS)},
    "Labelme parts": {
        "images/a.json": labelme(
            "polygon", [[100, 50], [110, 50], [100, 60]], [[150, 80], [160, 80], [160, 90]]
        )
    },
    "CVAT box": {"annotations.xml": f"<annotations>{cvat(CVAT_BOX)}</annotations>"},
    "CVAT ellipse": {
        "annotations.xml": "<annotations>"
        + cvat('<ellipse label="cat" cx="130" cy="70" rx="20" ry="30" rotation="270"/><tag/>')
        + "</annotations>"
    },
    "CVAT polygon": {
        "annotations.xml": "<annotations>"
        + cvat('<polygon label="cat" points="100,50;160,60;120.5,90"/>')
        + "</annotations>"
    },
    "CVAT track": {
        "annotations.xml": '<annotations><track label="cat">'
        + CVAT_BOX.replace('label="cat"', 'frame="7" outside="0"')
        + CVAT_BOX.replace('label="cat"', 'frame="8" outside="1"')
        + "</track></annotations>",
        "images/frame_000007.PNG": IMAGE,
    },
    "Label Studio": {"project.json": studio(PERCENT | CAT)},
    "Label Studio turned": {
        "project.json": studio({"x": 40, "y": 25, "width": 10, "height": 30, "rotation": 90} | CAT)
    },
    "Label Studio with its label apart": {
        "project.json": studio(
            PERCENT, PERCENT | {"labels": ["cat"]}, image="/data/local-files/?d=my%20set/a.png"
        )
    },
    "Label Studio MIN": {"project.json": [{"image": "s3://b/a.png", "label": [PERCENT | CAT]}]},
    "dlib": {
        "cats.xml": "<dataset><images><image file='images/a.png'><box top='50' left='100' "
        "width='60' height='40'><label>cat</label></box></image></images></dataset>"
    },
}


@pytest.mark.parametrize("packing", ["folder", "zip", "zip of a folder"])
@pytest.mark.parametrize("kind", LABELS)
def test_every_export_gives_the_box(kind, packing, tmp_path):
    top = "my export/" * (packing == "zip of a folder")
    files = {top + k: content for k, content in ({"images/a.png": IMAGE} | LABELS[kind]).items()}
    source = write(tmp_path, files) if packing == "folder" else zipped(tmp_path / "a.zip", files)
    dataset = usable_scenes(read_dataset(source))
    assert (boxes_of(dataset), dataset.skipped) == (BOX, [])


@pytest.mark.parametrize(
    ("corners", "expected"),
    [((1, 1, 10, 10), (0, 0, 10, 10)), ((0, 0, 9, 9), (0, 0, 9, 9)), ((1.5, 2, 9, 9),) * 2],
)
def test_voc_counts_whole_pixels_from_one(corners, expected, tmp_path):
    write(tmp_path, {"a.png": IMAGE, "a.xml": voc(corners)})
    assert boxes_of(read_dataset(tmp_path)) == [("cat", *expected)]


def test_yolo_keypoints_are_in_pixels(tmp_path):
    write(tmp_path, {"images/a.png": IMAGE} | LABELS["YOLO pose"])
    np.testing.assert_allclose(
        read_dataset(tmp_path).scenes[0].keypoints, [[[360, 180, 2], [40, 20, 2]]]
    )


def test_a_labelme_file_may_hold_its_image(tmp_path):
    content = labelme("circle", [[50, 50], [53, 54]], imageData=base64.b64encode(IMAGE).decode())
    dataset = usable_scenes(read_dataset(write(tmp_path, {"a.json": content})))
    assert boxes_of(dataset) == [("cat", 45, 45, 55, 55)]


def test_dlib_ignores_a_region_for_every_class(tmp_path):
    box = "<box top='1' left='1' width='9' height='9'"
    image = f"<image file='a.png'>{box}/>{box} ignore='1'/></image>"
    dataset = read_dataset(
        write(tmp_path, {"a.xml": f"<dataset><images>{image}</images></dataset>"})
    )
    assert (dataset.labels, dataset.scenes[0].ignored.tolist()) == (("object",), [False, True])


def yolo(*stems):
    files = {f"{stem}.png": IMAGE for stem in stems}
    return files | {f"{stem.replace('images', 'labels')}.txt": ROW for stem in stems}


def voc_files(*stems):
    files = {f"JPEGImages/{stem}.png": IMAGE for stem in stems}
    return files | {f"Annotations/{stem}.xml": voc(name=f"{stem}.png") for stem in stems}


SPLIT = {
    "CVAT's Ultralytics": yolo("images/Train/a", "images/Validation/b")
    | {
        "data.yaml": f"Train: Train.txt\nValidation: Validation.txt\npath: .\n{NAMES}",
        "Train.txt": "data/images/Train/a.png",
        "Validation.txt": "data/images/Validation/b.png",
    },
    "obj.data": yolo("obj/a", "obj/b")
    | {
        "obj.data": "classes = 1\ntrain = data/one.txt\nvalid = data/two.txt\nnames = data/x.names",
        "x.names": "cat",
        "one.txt": "data/obj/a.png",
        "two.txt": "data/obj/b.png",
    },
    "Darknet's lists": yolo("a", "b") | {"train.txt": "/home/me/a.png", "test.txt": "b.png"},
    "an absent test folder": yolo("images/train/a", "images/val/b")
    | {"data.yaml": f"train: images/train\nval: images/val\ntest: ../test/images\n{NAMES}"},
    "an unlabelled test folder": yolo("train/images/a", "valid/images/b")
    | {
        "data.yaml": f"train: ../train/images\nval: ../valid/images\ntest: test\n{NAMES}",
        "test/c.png": IMAGE,
    },
    "val inside train": yolo("images/a", "images/val/b")
    | {"data.yaml": f"train: images\nval: images/val\n{NAMES}"},
    "test in another format": yolo("images/a")
    | {"test/b.png": IMAGE, "test/b.xml": voc(name="b.png")},
    "VOC's trainval and val": voc_files("a", "b")
    | {"ImageSets/Main/trainval.txt": "a\nb", "ImageSets/Main/val.txt": "b"}
    | {"ImageSets/Main/train_val.txt": "a -1"},
    "VOC's folders": {
        "images/train/a.png": IMAGE,
        "images/val/b.png": IMAGE,
        "annotations/train/a.xml": voc(),
        "annotations/val/b.xml": voc(name="b.png"),
    },
    "a CVAT project": {
        "annotations.xml": "<annotations>"
        f"{cvat(CVAT_BOX, 'Train')}{cvat(CVAT_BOX, 'Validation', 'b')}</annotations>",
        "images/Train/a.png": IMAGE,
        "images/Validation/b.png": IMAGE,
    },
}


@pytest.mark.parametrize("kind", SPLIT)
def test_training_and_test_images_stay_apart(kind, tmp_path):
    write(tmp_path, SPLIT[kind])
    learnt, held = (usable_scenes(read_dataset(tmp_path, use)) for use in ("train", "test"))
    assert (stems_of(learnt), stems_of(held)) == ("a", "b")
    assert [box[1:] for box in boxes_of(learnt) + boxes_of(held)] == [BOX[0][1:]] * 2


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": f"train: images/train\n{NAMES}"},
        {"data.yaml": f"train: images/train\nval: images/train\n{NAMES}"},
        {"data.yaml": f"train: images/train\nval: images/val\n{NAMES}"},
        {"train.txt": "images/train/a.png"},
        {},
    ],
)
def test_training_images_are_scored_only_on_request(files, tmp_path):
    write(tmp_path, yolo("images/train/a") | files)
    with pytest.raises(DataError, match=r"no test or val images.*--split: train"):
        read_dataset(tmp_path, "test")
    assert stems_of(read_dataset(tmp_path, "test", "train")) == "a"


@pytest.mark.parametrize(
    ("files", "named", "reason"),
    [
        (yolo("images/a") | {"labels/b.txt": ROW}, "b.txt", "match no image"),
        (yolo("a") | {"b.txt": ROW, "notes.txt": "by me"}, "b.txt", "match no image"),
        (yolo("a") | {"b.png": IMAGE, "b.xml": "<x/>"}, "b.png", "another format"),
        (yolo("a") | {"to do/b.png": IMAGE}, "b.png", "no image in its folder"),
        (voc_files("a") | {"Annotations/b.xml": voc()}, "b.xml", "match no image"),
        (voc_files("a") | {"Annotations/b.xml": "<annot"}, "b.xml", "not readable XML"),
        (voc_files("a") | {"JPEGImages/b.png": IMAGE}, "b.png", "no Pascal VOC annotation"),
        (
            {"a.png": IMAGE, "a.json": [*studio(PERCENT | CAT), {"data": {"image": "b.png"}}]},
            "b.png",
            "nobody has labelled",
        ),
    ],
)
def test_what_is_left_out_is_named(files, named, reason, tmp_path):
    dataset = read_dataset(write(tmp_path, files))
    (note,) = dataset.skipped
    assert (stems_of(dataset), named in note, reason in note) == ("a", True, True)


def test_an_object_without_a_box_is_not_learnt_as_background(tmp_path):
    write(tmp_path, {"images/a.png": IMAGE, "a.json": labelme("point", [[5, 5]])})
    assert read_dataset(tmp_path).scenes[0].incomplete == {0}


def test_a_box_without_a_label_is_not_learnt_as_background(tmp_path):
    shapes = CVAT_BOX + CVAT_BOX.replace("cat", "")
    write(tmp_path, {"a.xml": f"<annotations>{cvat(shapes)}</annotations>"})
    assert read_dataset(tmp_path).scenes[0].ignored.tolist() == [False, True]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (yolo("a") | {"cats.yaml": "train: .\nnames:\n\t0: cat"}, "cats.yaml is not valid YAML"),
        ({"a.json": f"// mine\n{json.dumps(coco())}"}, "a.json: not valid JSON"),
        ({"train.json": '{"images": [', "val.json": coco()}, "train.json: the train split has no"),
    ],
)
def test_a_damaged_file_is_not_passed_over(files, cause, tmp_path):
    with pytest.raises(DataError, match=cause):
        read_dataset(write(tmp_path, files))


def test_labels_for_a_resized_image_are_refused(tmp_path):
    image = {"file_name": "a.png", "width": 800, "height": 400}
    with pytest.raises(DataError, match="800x400, and it is 400x200"):
        usable_scenes(read_dataset(write(tmp_path, {"a.png": IMAGE, "a.json": coco(image)})))


def test_an_unknown_format_trains_no_classifier(tmp_path):
    write(tmp_path, {"images/a.png": IMAGE, "masks/a.png": IMAGE, "boxes.csv": "a.png,1,1,9,9"})
    with pytest.raises(DataError, match="holds no COCO"):
        read_data(tmp_path)


def test_a_zip_of_class_folders(tmp_path):
    files = dict.fromkeys(["pets/cat/a.png", "pets/dog/b.png", "__MACOSX/pets/._a.png"], IMAGE)
    assert read_data(zipped(tmp_path / "pets.zip", files)).labels == ("cat", "dog")


def test_plain_images_beside_boxes_are_backgrounds(tmp_path):
    labelled = write(tmp_path / "set", voc_files("a"))
    plain = write(tmp_path / "rooms", {"b.png": IMAGE, "hall/c.png": IMAGE, "README.txt": "Mine"})
    dataset = read_all([plain, labelled])
    assert (stems_of(dataset), boxes_of(dataset)) == ("abc", BOX)
    assert not any(scene.incomplete for scene in dataset.scenes)


@pytest.mark.parametrize("doubtful", ["boxes.csv", "cat/c.png"])
def test_images_that_may_show_the_object_are_no_backgrounds(doubtful, tmp_path):
    plain = write(tmp_path / "more", {"b.png": IMAGE, doubtful: IMAGE})
    with pytest.raises(DataError, match=r"may hold labels|folder of 'cat'"):
        read_all([write(tmp_path / "set", voc_files("a")), plain])


@pytest.mark.parametrize("name", ["../a.png", "/a.png", "..\\a.png", "C:\\a.png"])
def test_a_zip_writes_nothing_outside_its_folder(name, tmp_path):
    with pytest.raises(DataError, match="outside its own folder"):
        read_dataset(zipped(tmp_path / "a.zip", {name: IMAGE}))


def test_a_zip_reads_nothing_outside_its_folder(tmp_path):
    outside = write(tmp_path, yolo("images/a"))
    settings = {"data.yaml": f"path: {outside}\ntrain: images\n{NAMES}"}
    assert stems_of(read_dataset(zipped(tmp_path / "a.zip", yolo("images/b") | settings))) == "b"
    labels = {"a.json": coco({"file_name": str(outside / "images" / "a.png")})}
    assert not read_dataset(zipped(tmp_path / "b.zip", labels)).scenes[0].path.exists()


def test_a_zip_that_is_too_large_or_damaged_is_refused(tmp_path):
    content = bytearray(zipped(tmp_path / "a.zip", {"a.png": IMAGE}).read_bytes())
    stated_size = content.index(b"PK\1\2") + 24
    content[stated_size : stated_size + 4] = (10**9).to_bytes(4, "little")
    write(tmp_path, {"large.zip": content, "cut.zip": content[:60]})
    for name, reason in ("large.zip", "too large: 1,000 MB"), ("cut.zip", "cannot be unpacked"):
        with pytest.raises(DataError, match=reason):
            read_dataset(tmp_path / name)
