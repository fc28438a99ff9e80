"""The service under load, with slow clients, with a key, and at shutdown."""

import asyncio
import re
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import psutil
import pytest
from running import passerby, serving, wait_for
from shapes import SIZE, encoded, texture
from test_images import png_header

from passerby import Detector
from passerby.app.service.state import Service
from passerby.app.settings import Settings

SMALL = encoded(texture(np.random.default_rng(0)))
LARGE = png_header(5000, 5000)
SLOW = "/detect?model=person-hausdorff&exhaustive=true&min_height=65"  # keeps a thread for a while


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    settings = {"threads": 1, "queue_size": 1, "max_upload_mb": 1, "upload_timeout": 1}
    with serving(tmp_path_factory.mktemp("strict"), **settings) as server:
        yield server


def connect(server):
    return socket.create_connection((server.base_url.host, server.base_url.port), 60)


def begin(server, path, body, length=None, header=None):
    """Send a request, or a part of one, and leave the answer unread."""
    connection = connect(server)
    header = header or f"Content-Length: {length or len(body)}"
    connection.sendall(f"POST {path} HTTP/1.1\r\nHost: x\r\n{header}\r\n\r\n".encode() + body)
    return connection


def status_of(connection):
    return int(connection.recv(4096).split()[1])


def jobs(server):
    return float(re.search(r"^passerby_jobs (\S+)", server.get("/metrics").text, re.M)[1])


def test_overload_is_refused_and_abandoned_requests_are_dropped(strict):
    with begin(strict, SLOW, SMALL) as working:
        wait_for(lambda: jobs(strict) == 1)
        with begin(strict, "/detect", SMALL):
            wait_for(lambda: jobs(strict) == 2)
            refused = strict.post("/detect", content=SMALL)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert strict.get("/health").status_code == 200
        wait_for(lambda: "/detect 499" in strict.log.read_text())
        assert status_of(working) == 200
    assert strict.post("/detect", content=SMALL).status_code == 200


def test_stalled_uploads_time_out_and_hold_up_nobody(strict):
    with ExitStack() as stack:
        stalled = [stack.enter_context(begin(strict, "/detect", b"x", length=99)) for _ in range(5)]
        assert strict.post("/detect", content=SMALL).status_code == 200
        assert {status_of(connection) for connection in stalled} == {408}


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"POST /detect HTTP/1.1\r\nHo",
        b"GET /health HTTP/1.1\r\nHost: x\r\n\r\nGET /he",
        b"POST /nowhere HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\nx",
    ],
)
def test_half_a_request_times_out(strict, sent):
    with connect(strict) as connection:
        connection.sendall(sent)
        replies = connection.makefile("rb").read()  # to the end, or the socket's timeout fails it
    assert replies.count(b"HTTP/1.1") == sent.count(b"\r\n\r\n")


def test_an_offer_of_http_2_is_declined_and_its_body_read(strict):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    plain = strict.post("/detect", content=SMALL).json()
    for body in {"content": SMALL}, {"files": {"image": SMALL}}, {"content": iter([SMALL])}:
        assert strict.post("/detect", headers=offer, **body).json() == plain
    assert "upgrade" not in strict.log.read_text()


def test_a_large_upload_is_refused_before_its_end(strict):
    chunk = b"110000\r\n" + bytes(0x110000) + b"\r\n"
    with (
        begin(strict, "/detect", b"", length=10**10) as declared,
        begin(strict, "/classify", chunk, header="Transfer-Encoding: chunked") as streamed,
    ):
        assert status_of(declared) == status_of(streamed) == 413


def test_answers_under_load_equal_those_given_alone(server, photos):
    paths = "/detect", "/detect?model=person-fast", "/classify"
    requests = [(path, photo.read_bytes()) for photo in photos[:5] for path in paths]
    alone = [server.post(path, content=body).text for path, body in requests]
    with ThreadPoolExecutor(16) as pool:
        assert (
            list(pool.map(lambda r: server.post(r[0], content=r[1]).text, 6 * requests))
            == 6 * alone
        )


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_sigterm_finishes_the_requests_in_flight_and_waits_for_no_upload(tmp_path):
    with (
        serving(tmp_path, upload_timeout=600) as server,
        begin(server, "/detect", b"x", length=99),
        begin(server, SLOW, SMALL) as working,
    ):
        wait_for(lambda: jobs(server) == 1)
        server.process.send_signal(signal.SIGTERM)
        assert status_of(working) == 200
        server.process.wait(60)
        assert "/detect 499" in server.log.read_text()


def test_keyless_uploads_give_way_to_those_with_the_key(tmp_path):
    route, body = "/v1/vision/detection", bytes(2**20 - 1)
    with serving(tmp_path, api_key="k", max_upload_mb=1) as server, ExitStack() as stack:
        for options in {"headers": {"X-API-Key": "k"}}, {"data": {"api_key": "k"}}:
            for _ in range(5):
                stack.enter_context(begin(server, route, body, length=2**20))
            wait_for(lambda: f"{route} 503" in server.log.read_text())
            assert server.post(route, files={"image": SMALL}, **options).status_code == 200


def test_the_api_key_guards_every_route_that_works_and_is_never_logged(tmp_path):
    key = "sésame"
    with serving(tmp_path, api_key=key) as server:
        paths = (
            "/detect",
            "/classify",
            "/v1/vision/detection",
            "/v1/vision/custom/person",
            "/v1/vision/custom/list",
        )
        for method, path in [("POST", path) for path in paths] + [
            ("GET", "/models"),
            ("GET", "/metrics"),
        ]:
            for headers, status in (
                ({}, 401),
                ({"X-API-Key": "wrong"}, 401),
                ({"X-API-Key": key.encode()}, 200),
                ({"Authorization": f"Bearer {key}".encode()}, 200),
            ):
                response = server.request(method, path, headers=headers, files={"image": SMALL})
                assert response.status_code == status, path
        assert (
            server.post(paths[2], files={"image": SMALL}, data={"api_key": key}).status_code == 200
        )
        assert server.post(f"/detect%0Aforged?api_key={key}").status_code == 404
        log = wait_for(lambda: "forged" in (text := server.log.read_text()) and text)
    assert "same" not in log
    assert "\nforged" not in log
    assert log.count("POST /classify 200") == 2


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("QUEUE_SIZE", "queue_size"),
        ("DETECTOR", "person-fast"),
        ("MODELS_DIR", "not exist"),
        ("DETECT_DEFAULTS", "detect_defaults"),
        ("ZMQ", "cannot listen"),
    ],
)
def test_a_wrong_setting_stops_the_start(setting, cause, monkeypatch):
    monkeypatch.setenv(f"PASSERBY_{setting}", "nonsense")
    assert cause in passerby("serve", "--port", 0, status=2, timeout=60).stderr


def test_the_port_that_kubernetes_sets_is_not_a_setting(monkeypatch):
    monkeypatch.setenv("PASSERBY_PORT", "tcp://127.0.0.1:80")
    assert Settings.read().port == 8000


def test_a_damaged_model_spoils_only_itself(tmp_path):
    (tmp_path / "person-fast.safetensors").write_bytes(b"half a download")
    with serving(tmp_path, models_dir=tmp_path) as server:
        assert server.post("/detect", content=SMALL).status_code == 200
        assert "damaged" in server.post("/detect?model=person-fast", content=SMALL).json()["error"]
        assert "person-fast.safetensors is damaged" in server.log.read_text()


@pytest.mark.parametrize("obstacle", ["a new model", "a large image"])
def test_small_requests_pass_what_takes_long(obstacle, monkeypatch):
    service, begun, release = Service(Settings(threads=1)), threading.Event(), threading.Event()

    def hold(*_):
        begun.set()
        assert release.wait(60)

    def size(_, picture, __):
        if picture.large:
            hold()
        return picture.size

    async def scenario():
        await service.apply("person", Detector, SMALL, size)
        monkeypatch.setattr("passerby.app.catalog.warm_up", hold)
        name, image = ("person-fast", SMALL) if obstacle == "a new model" else ("person", LARGE)
        slow = [asyncio.create_task(service.apply(name, Detector, image, size)) for _ in range(3)]
        await asyncio.to_thread(begun.wait, 60)
        assert await service.apply("person", Detector, SMALL, size) == SIZE
        assert not any(task.done() for task in slow)
        release.set()
        await asyncio.gather(*slow)

    asyncio.run(scenario())
    service.workers.close()


@pytest.mark.skipif(sys.platform != "linux", reason="process metrics need /proc")
def test_the_very_first_start_says_why_it_waits_and_keeps_no_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    with serving(tmp_path) as server:
        assert server.post("/detect", content=SMALL).status_code == 200
        held = re.search(r"^process_resident_memory_bytes (.*)", server.get("/metrics").text, re.M)
        # How much of the libraries' files counts as resident is up to the kernel's page cache.
        mapped = psutil.Process(server.process.pid).memory_info().shared
        assert 0 < float(held[1]) - mapped < 180e6
        assert "compiles" in server.log.read_text()
        assert "Warning" not in server.log.read_text()
