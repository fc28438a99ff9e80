"""The service under load, with slow clients, with a key, and at shutdown."""

import re
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from running import passerby, serving, wait_for
from shapes import encoded, texture

SMALL = encoded(texture(np.random.default_rng(0)))
SLOW = "/detect?model=person-hausdorff&exhaustive=true&min_height=65"  # keeps a thread for a while


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    settings = {"threads": 1, "queue_size": 1, "max_upload_mb": 1, "upload_timeout": 1}
    with serving(tmp_path_factory.mktemp("strict"), **settings) as server:
        yield server


def begin(server, path, body, length=None, header=None):
    """Send a request, or a part of one, and leave the answer unread."""
    connection = socket.create_connection((server.base_url.host, server.base_url.port), 60)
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
def test_sigterm_finishes_the_requests_in_flight(tmp_path):
    with serving(tmp_path) as server, begin(server, SLOW, SMALL) as working:
        wait_for(lambda: jobs(server) == 1)
        server.process.send_signal(signal.SIGTERM)
        assert status_of(working) == 200
        server.process.wait(60)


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
    [("QUEUE_SIZE", "queue_size"), ("DETECTOR", "person-fast"), ("MODELS_DIR", "not exist")],
)
def test_a_wrong_setting_stops_the_start(setting, cause, monkeypatch):
    monkeypatch.setenv(f"PASSERBY_{setting}", "nonsense")
    assert cause in passerby("serve", "--port", 0, status=2, timeout=60).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="process metrics need /proc")
def test_the_very_first_start_says_why_it_waits_and_keeps_no_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    with serving(tmp_path) as server:
        assert server.post("/detect", content=SMALL).status_code == 200
        held = re.search(r"^process_resident_memory_bytes (.*)", server.get("/metrics").text, re.M)
        assert float(held[1]) < 300e6
        assert "compiles" in server.log.read_text()
        assert "Warning" not in server.log.read_text()
