"""Frigate's ZMQ detector, DOODS and Blue Iris, and the defaults that an operator sets for them."""

import base64
import io
import json
import re

import cv2
import numpy as np
import pytest
import zmq
from PIL import Image
from pydoods import PyDOODS
from requests import HTTPError
from running import passerby, serving
from shapes import encoded

from passerby.app.service.frigate import MAX_FRAME_BYTES
from passerby.images import read_rgb

KEY = "secret"
DEEPSTACK = "/v1/vision/detection"


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    settings = {
        "api_key": KEY,
        "detect_defaults": "min_confidence=0.2&max_detections=29",
        "max_scanned_megapixels": 2,
    }
    with serving(tmp_path_factory.mktemp("hub"), "--zmq", "tcp://127.0.0.1:*", **settings) as hub:
        hub.headers["X-API-Key"] = KEY
        yield hub


@pytest.fixture(scope="module")
def search(person):
    return lambda image: person.detect(image, min_confidence=0.2)


@pytest.fixture(scope="module")
def crowd(person, photo):
    """A square picture of 32 people."""
    left, top, right, bottom = person.detect(photo).xyxy[0]
    x, y, reach = (left + right) / 2, (top + bottom) / 2, (bottom - top) / 3
    one = Image.open(photo).crop((x - reach, y - 2 * reach, x + reach, y + 2 * reach))
    return np.tile(one.convert("RGB").resize((64, 128)), (4, 8, 1))


@pytest.fixture
def frigate(hub):
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.rcvtimeo, socket.linger, socket.req_relaxed = 60_000, 0, 1
        socket.connect(re.search(r"tcp://127\.0\.0\.1:\d+", hub.log.read_text())[0])
        yield socket


def ask(socket, header, *frames):
    socket.send_multipart([json.dumps(header).encode(), *frames])
    return socket.recv()


def rows_for(socket, tensor):
    reply = ask(socket, {"shape": tensor.shape, "dtype": tensor.dtype.name}, tensor.tobytes())
    return np.frombuffer(reply, np.float32).reshape(20, 6)


def test_frigate_is_never_asked_for_its_model(frigate):
    reply = json.loads(ask(frigate, {"model_request": True, "model_name": "any.tflite"}))
    assert reply == {"model_available": True, "model_loaded": True}
    upload = json.loads(ask(frigate, {"model_data": True, "model_name": "any.tflite"}, b"weights"))
    assert upload["model_saved"] is False


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2), (1, 2, 0, 3), (1, 2, 3, 0)])
@pytest.mark.parametrize("scale", [np.uint8(1), np.float32(1), np.float32(1 / 255)])
def test_frigate_gets_the_librarys_boxes(frigate, search, photo, axes, scale):
    crop = cv2.resize(read_rgb(photo), (320, 300))
    found, rows = search(crop)[:20], rows_for(frigate, crop[None].transpose(axes) * scale)
    assert len(found) > 0
    np.testing.assert_allclose(rows[: len(found), 1], found.confidence, atol=1e-6)
    np.testing.assert_allclose(
        rows[: len(found), [3, 2, 5, 4]] * (2 * [320, 300]), found.xyxy, 1e-5
    )
    assert not rows[:, 0].any()
    assert not rows[len(found) :].any()


def test_frigate_alone_gets_twenty_at_most(hub, frigate, crowd):
    def count(**form):
        return hub.post(DEEPSTACK, files={"image": encoded(crowd)}, data=form).json()["count"]

    assert rows_for(frigate, crowd[None])[:, 1].all()
    assert count(api_key="") == 20 < count(api_key="", min_confidence=0.4)


@pytest.mark.parametrize(
    "frames",
    [
        [b""],
        [b"\xff"],
        [b"[]", b""],
        [b"{}"],
        [b"{}", b"", b""],
        [b'{"shape": [1, 9, 9, 3]}', b"short"],
        [b'{"shape": [2, 2, 2, 3]}', bytes(24)],
        [b'{"shape": [-1, 2, 3]}', bytes(24)],
        [b'{"shape": [2, 2, 3], "dtype": "object"}', bytes(96)],
    ],
)
def test_a_malformed_message_gets_an_error_and_harms_nothing(hub, frigate, frames):
    frigate.send_multipart(frames)
    assert frigate.recv_json()["error"]
    assert not rows_for(frigate, np.zeros((1, 9, 9, 3), np.uint8)).any()
    assert "Traceback" not in hub.log.read_text()


def test_too_large_a_message_ends_its_connection(frigate):
    with frigate.get_monitor_socket(zmq.EVENT_DISCONNECTED) as events:
        frigate.send_multipart([b"{}", bytes(MAX_FRAME_BYTES + 1)])
        assert events.poll(60_000)
        frigate.disable_monitor()


def test_binding_deletes_no_file(tmp_path):
    (file := tmp_path / "notes").write_text("mine")
    passerby("serve", "--port", 0, "--zmq", f"ipc://{file}", status=2, timeout=60)
    assert file.read_text() == "mine"


def test_the_doods_client(hub, search, photo):
    with pytest.raises(HTTPError, match="401"):
        PyDOODS(str(hub.base_url), "wrong")
    client, found = PyDOODS(str(hub.base_url), KEY), search(photo)
    listed = {detector["name"]: detector for detector in client.get_detectors()["detectors"]}
    assert listed["default"]["labels"] == listed["person-fast"]["labels"] == ["person"]
    for thresholds, least in ({}, 0), ({"*": 0}, 0), ({"person": 80, "*": 1}, 0.8), ({"car": 1}, 2):
        reply = client.detect(photo.read_bytes(), thresholds, id="7")
        expected = found[found.confidence >= least]
        sides = "left", "top", "right", "bottom", "confidence"
        rows = np.reshape([[d[side] for side in sides] for d in reply["detections"]], (-1, 5))
        np.testing.assert_allclose(rows[:, :4] * (2 * found.image_size), expected.xyxy)
        np.testing.assert_allclose(rows[:, 4], 100 * expected.confidence)
        assert reply.keys() == {"id", "detections"}
    with pytest.raises(HTTPError, match="404"):
        client.detect(photo.read_bytes(), detector_name="absent")


def doods(hub, image, **fields):
    return hub.post("/detect", json={"data": base64.b64encode(image).decode(), **fields}).json()


def test_doods_regions(hub, crowd):
    def lefts(**region):
        reply = doods(hub, encoded(crowd), regions=[{"detect": {"person": 50}, **region}])
        return sorted({int(8 * found["left"]) for found in reply["detections"]})

    assert lefts(left=0.69) == [5, 6, 7]
    assert lefts(left=0.69, covers=True) == [6, 7]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("{", "JSON"),
        ("{}", "data"),
        ('{"data": "é"}', "base64"),
        ('{"data": "AAAA"}', "not an image"),
        ('{"data": "", "file": "a.jpg"}', "file: not a known name"),
        ('{"data": "", "detect": {"*": 101}}', "100"),
    ],
)
def test_doods_errors(hub, body, cause):
    assert cause in hub.post("/detect", content=body).json()["error"]


def test_blue_iris_finds_no_update(hub):
    status = hub.get("/v1/status/updateavailable", headers={"X-API-Key": ""}).json()
    assert (status["success"], status["updateAvailable"]) == (True, False)
    shown = "{major}.{minor}.{patch}".format(**status["current"])
    assert hub.get("/openapi.json").json()["info"]["version"].startswith(shown)


@pytest.mark.parametrize(("route", "key"), [("/detect", "detections"), (DEEPSTACK, "predictions")])
def test_the_operators_defaults_yield_to_a_clients_options(hub, crowd, route, key):
    for options, count in ({}, 29), ({"max_detections": 30}, 30):
        reply = hub.post(route, params=options, files={"image": encoded(crowd)}).json()
        assert len(reply[key]) == count


@pytest.mark.parametrize(("side", "limited"), [(200, False), (2000, True)])
def test_every_output_says_when_the_work_limit_raised_min_height(hub, side, limited):
    image = encoded(Image.new("RGB", (side, side)))
    replies = [hub.post(path, files={"image": image}).json() for path in ("/detect", DEEPSTACK)]
    for reply in *replies, doods(hub, image):
        assert ("notice" in reply) == limited
    drawn = hub.post("/detect?draw=true", content=image)
    assert Image.open(io.BytesIO(drawn.content)).size == (side, side)
    assert drawn.headers.get("x-passerby-notice") == replies[0].get("notice")
