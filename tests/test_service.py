"""The HTTP interface, against real uvicorn."""

import io
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from deepstack.core import DeepstackException, DeepstackObject
from PIL import Image
from running import passerby, serving
from shapes import draw_scene, encoded, overlaps
from test_images import png_header

SCENE, BOXES = draw_scene(np.random.default_rng(7))
PNG = encoded(SCENE, "PNG")


def corners(reply):
    boxes = [found["box"] for found in reply["detections"]]
    return [(b["x"], b["y"], b["x"] + b["width"], b["y"] + b["height"]) for b in boxes]


def test_http_the_command_line_and_the_library_agree(server, person, photo):
    reply = server.post("/detect", files={"image": photo.read_bytes()}).json()
    assert reply == server.post("/detect", content=photo.read_bytes()).json()
    assert json.loads(passerby("detect", photo).stdout) == {"file": str(photo), **reply}
    found = person.detect(photo)
    assert (reply["model"], tuple(reply["image"].values())) == ("person", found.image_size)
    np.testing.assert_allclose(corners(reply), found.xyxy, atol=0.01)


def test_the_operators_models_and_the_options_are_served(server):
    left, right = (
        server.post(f"/detect?model=shapes{q}", content=PNG).json()
        for q in ("&roi=0,0,120,160", "")
    )
    assert [found["label"] for found in left["detections"]] == [BOXES[0][0]]
    assert sorted(found["label"] for found in right["detections"]) == ["cross", "ring"]
    listed = {model["name"]: model["labels"] for model in server.get("/models").json()["models"]}
    assert (listed["shapes"], listed["cifar10-emi"][0]) == (["cross", "ring"], "airplane")


def test_a_model_file_can_be_the_default(shapes_model, tmp_path):
    with serving(tmp_path, "--model", shapes_model) as server:
        assert server.post("/detect", content=PNG).json()["model"] == "shapes"


def test_classify(server, person, photo):
    roi = ",".join(map(str, person.detect(photo).xyxy[0]))
    reply = server.post(
        "/classify", params={"roi": roi}, files={"image": photo.read_bytes()}
    ).json()
    assert (reply["model"], reply["label"]) == ("person-patch", "person")
    assert [item["label"] for item in reply["classes"]] == ["person", "background"]
    assert len(server.post("/classify?model=cifar10-emi", content=PNG).json()["classes"]) == 10


@pytest.mark.parametrize("query", ["draw=true", "patch_map=true&model=person-hausdorff"])
def test_the_picture_comes_back_with_its_boxes(server, person, photo, query):
    response = server.post(f"/detect?{query}", content=photo.read_bytes())
    drawn = np.asarray(Image.open(io.BytesIO(response.content)), int)
    green = np.abs(drawn - (0, 230, 118)).max(axis=2) < 70
    left, top, right, bottom = person.detect(photo).xyxy[0]
    assert response.headers["content-type"] == "image/jpeg"
    assert (
        green[int(top) : int(bottom), max(int(left) - 30, 0) : int(right) + 30].sum() > bottom - top
    )


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/detect", b"", 400, "empty"),
        ("/detect", b"Dear diary", 400, "not an image"),
        ("/classify", PNG[:900], 400, "cut short"),
        ("/detect", png_header(20000, 20000), 413, "210 megapixels"),
        ("/detect?min_confidence=nan", PNG, 422, "min_confidence"),
        ("/detect?min_height=1e-9", PNG, 422, "too much work"),
        ("/detect?roi=1,2,3", PNG, 422, "left,top,right,bottom"),
        ("/detect?url=x", PNG, 422, "url: not a known name"),
        ("/detect?patch_map=1", PNG, 400, "Hausdorff"),
        ("/detect?model=person-patch", PNG, 400, "person, person-fast, person-hausdorff"),
        ("/classify?model=person", PNG, 400, "cifar10-emi, person-patch"),
        ("/detect?model=models/person.safetensors", PNG, 404, "person-fast"),
        ("/nowhere", PNG, 404, "Not Found"),
    ],
    ids=lambda value: "body" if isinstance(value, bytes) else None,
)
def test_errors_are_json_and_name_their_cause(server, path, body, status, cause):
    response = server.post(path, content=body)
    assert response.status_code == status
    assert cause in response.json()["error"]


@pytest.mark.parametrize(
    ("request_options", "cause"),
    [
        ({"files": {"file": PNG}}, "field 'image'"),
        ({"files": [("image", PNG), ("image", PNG)]}, "two fields"),
        ({"content": PNG, "headers": {"content-type": "multipart/form-data"}}, "no boundary"),
        (
            {"content": PNG, "headers": {"content-type": "multipart/form-data; boundary=x"}},
            "multipart",
        ),
    ],
)
def test_bad_forms(server, request_options, cause):
    response = server.post("/detect", **request_options)
    assert response.status_code == 400
    assert cause in response.json()["error"]


@pytest.mark.parametrize("size", [(1, 1), (4000, 3)])
def test_tiny_images_have_no_detections(server, size):
    response = server.post(
        "/detect?min_confidence=0", content=encoded(Image.new("RGB", size), "PNG")
    )
    assert (response.status_code, response.json()["detections"]) == (200, [])


def test_the_service_keeps_to_its_openapi_spec(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,"
    checks += "content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.base_url}/openapi.json"]
    options = ["--checks", checks, "--max-examples", "40", "--seed", "0"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("seed", range(2))
def test_absurd_options_on_a_real_image_never_give_a_500(server, seed):
    rng = np.random.default_rng(seed)
    values = [
        "0",
        "-1",
        "1",
        "0.5",
        "7",
        "60",
        "1e6",
        "1e308",
        "1e-308",
        "inf",
        "nan",
        "",
        "9" * 40,
        "true",
    ]
    names = [
        "min_confidence",
        "min_height",
        "max_height",
        "nms_threshold",
        "max_detections",
        "draw",
    ]
    for _ in range(150):
        query = {name: rng.choice(values) for name in rng.choice(names, rng.integers(0, 3))}
        route = "/detect" if query else "/classify"
        if not query or rng.random() < 0.4:
            query["roi"] = ",".join([*rng.choice(values[:5], 2), *rng.choice(values[2:9], 2)])
        assert server.post(route, params=query, content=PNG).status_code in (200, 422), query


def test_the_deepstack_client(server, person, photo):
    place = server.base_url.host, server.base_url.port
    predictions = DeepstackObject(*place).detect(photo.read_bytes())
    boxes = [[p[k] for k in ("x_min", "y_min", "x_max", "y_max")] for p in predictions]
    assert {type(side) for box in boxes for side in box} == {int}
    assert (overlaps(boxes, person.detect(photo).xyxy).max(axis=1) > 0.9).all()
    assert {p["label"] for p in DeepstackObject(*place, custom_model="shapes").detect(PNG)} == {
        "cross",
        "ring",
    }
    assert "shapes" in server.post("/v1/vision/custom/list").json()["models"]
    with pytest.raises(DeepstackException):
        DeepstackObject(*place, custom_model="absent").detect(PNG)


@pytest.mark.parametrize("fill", [0.75, 0.9, 0.98])
def test_a_frigate_crop_that_a_person_nearly_fills(server, person, photo, fill):
    left, top, right, bottom = person.detect(photo).xyxy[0]
    x, y, half = (left + right) / 2, (top + bottom) / 2, (bottom - top) / fill / 2
    crop = Image.open(photo).crop((x - half, y - half, x + half, y + half)).resize((320, 320))
    form = {"image": (None, encoded(crop)), "api_key": (None, ""), "min_confidence": (None, "")}
    reply = server.post("/v1/vision/detection", files=form).json()
    assert reply["success"] is True
    assert reply["predictions"][0]["confidence"] > 0.7


@pytest.mark.parametrize(
    "form", [{"image": b"text"}, {"other": PNG}, {"image": PNG, "min_confidence": b"2"}]
)
def test_deepstack_errors(server, form):
    response = server.post("/v1/vision/detection", files=form)
    assert (response.status_code, response.json()["success"]) == (400, False)


ROUTES = {"/detect": "detections", "/v1/vision/detection": "predictions"}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("place", ["params", "data"])
def test_an_option_applies_wherever_it_is_sent(server, person, photo, route, place):
    def count(**options):
        reply = server.post(route, files={"image": photo.read_bytes()}, **{place: options})
        return len(reply.json()[ROUTES[route]])

    between_the_best = person.detect(photo).confidence[:2].mean()
    assert count() > count(min_confidence=between_the_best) == count(max_detections=1) == 1
    assert count(min_height=5000) == count(roi="0,0,9,9") == 0


@pytest.mark.parametrize(
    ("path", "form", "cause"),
    [
        ("/detect", {"min_confidense": "0.9"}, "min_confidense: not a known name"),
        ("/detect?min_height=60", {"min_height": "70"}, "twice"),
        ("/detect?min_height=60&min_height=70", {}, "twice"),
        ("/classify", {"min_height": "70"}, "min_height: not a known name"),
        ("/classify", {"roi": "900,900,999,999"}, "outside"),
        ("/v1/vision/detection?minheight=70", {}, "minheight: not a known name"),
        ("/v1/vision/detection", {"draw": "true"}, "draw: not a known name"),
        ("/v1/vision/custom/person?model=person-fast", {}, "another"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(server, path, form, cause):
    assert cause in server.post(path, files={"image": PNG}, data=form).json()["error"]


def test_the_api_docs_need_no_internet(server):
    links = re.findall(r'(?:src|href)="([^"]+)"', server.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and server.get(link).is_success for link in links)
