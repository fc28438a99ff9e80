"""Where the service's events and snapshots go, when those places fail."""

import json
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from running import serving, wait_for

from benchmarks.streaming import free_port
from passerby import bundled_models
from passerby.app.cameras import webhook
from passerby.app.cameras.destinations import (
    QUEUE_SIZE,
    MqttSettings,
    SnapshotSettings,
    WebhookSettings,
)
from passerby.app.cameras.mqtt import Mqtt
from passerby.app.cameras.snapshots import SnapshotStore
from passerby.app.replies import Box, CameraEvent
from passerby.app.service.cameras import pushed


def event(number):
    return CameraEvent(
        event="start",
        camera="../door",
        track_id=number,
        label="person",
        time=0,
        confidence=1,
        box=Box.of(0, 0, 1, 1),
        timestamp=f"2030-01-01T00:00:{number % 60:02}.000+00:00",
    )


@contextmanager
def receiver(port, status_for):
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            posts.append((body["track_id"], self.path, self.headers))
            self.send_response(status_for(body["track_id"]))
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield posts
        finally:
            server.shutdown()


def test_a_webhook_waits_for_its_receiver_and_counts_what_is_lost(monkeypatch, caplog):
    for pause in "_FIRST_RETRY", "_LAST_RETRY":
        monkeypatch.setattr(webhook, pause, 0.01)
    monkeypatch.setattr(webhook, "QUEUE_SIZE", 5)
    caplog.set_level("INFO")
    url = f"http://me:s3cret%40@127.0.0.1:{(port := free_port())}/hook/s3cret?a=é"
    hook = webhook.Webhook(WebhookSettings(url=url, headers={"X-Token": "t"}))
    hook.start()
    for number in range(7):
        hook.send(event(number))
    wait_for(lambda: "Connection refused" in caplog.text, 20)
    with receiver(port, lambda number: {1: 500, 2: 404, 3: 307}.get(number, 204)) as posts:
        wait_for(lambda: posts and posts[-1][0] == 4, 20)
        hook.close()
    assert [number for number, *_ in posts] == [0, *[1] * 8, 2, 3, 4]
    assert hook.dropped == 5
    assert {path for _, path, _ in posts} == {"/hook/s3cret?a=%C3%A9"}
    assert (posts[0][2]["Authorization"], posts[0][2]["X-Token"]) == ("Basic bWU6czNjcmV0QA==", "t")
    assert "s3cret" not in caplog.text


def test_a_hanging_receiver_holds_up_no_camera(walkers, tmp_path):
    def events():
        return server.get("/events?after=0").json()["events"]

    shutil.copy(bundled_models()["person-fast"], tmp_path / "own.safetensors")
    port, release, file = free_port(), threading.Event(), tmp_path / "cameras.toml"
    file.write_text(
        f"""webhook.url = "http://127.0.0.1:{port}"
        cameras.replay = {{ source = '{walkers}', model = "own.safetensors" }}"""
    )
    with (
        receiver(port, lambda _: release.wait(60) and 200) as posts,
        serving(tmp_path, cameras=file, detector="person-fast") as server,
    ):
        wait_for(lambda: server.get("/cameras/replay").json()["frames"] > 22 and events()[1:])
        assert len(posts) == 1
        release.set()
        first, second, *_ = sent = events()
        wait_for(lambda: len(posts) >= len(sent))
        assert [post[0] for post in posts[: len(sent)]] == [each["track_id"] for each in sent]
        resumed = {"Last-Event-ID": str(first["id"])}
        with server.stream("GET", "/events/stream", headers=resumed) as feed:
            assert next(feed.iter_lines()) == f"id: {second['id']}"


def test_events_for_an_absent_broker_are_bounded():
    mqtt = Mqtt(MqttSettings(host="127.0.0.1", port=free_port()), {})
    for number in range(QUEUE_SIZE + 7):
        mqtt.send(event(number))
    mqtt.close()
    assert mqtt.dropped == 7


def test_snapshots_stay_under_their_cap_and_remove_only_their_own(tmp_path):
    settings = SnapshotSettings(folder=tmp_path, max_mb=0.0035)
    store = SnapshotStore(settings)
    names = [store.add(event(number), bytes(1000)) for number in range(3)]
    (tmp_path / names[0]).write_bytes(b"edited")
    (tmp_path / "mine.jpg").write_bytes(bytes(9000))
    store = SnapshotStore(settings)
    names += [store.add(event(number), bytes(1000)) for number in range(3, 5)]
    assert store.add(event(5), bytes(4000)) is None
    assert {path.name for path in tmp_path.iterdir()} == {"mine.jpg", names[0], *names[2:]}


@pytest.mark.parametrize(("idle", "left"), [(0, 2), (20, 2), (400, 0)])
def test_idle_pushed_cameras_make_room_and_expire(idle, left, monkeypatch):
    class Watcher:
        detector = None

    guests = pushed.Guests(2)
    first = guests.feed("a", 1, Watcher)
    assert guests.feed("a", 1, Watcher) is first is not guests.feed("a", 2, Watcher)
    guests.feed("b", 1, Watcher)
    monkeypatch.setattr(pushed.PushedFeed, "idle", idle)
    guests.expire()
    assert len(guests) == left
    if idle:
        guests.feed("c", 1, Watcher)
        assert len(guests) == 1
