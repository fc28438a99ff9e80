"""Cameras in the service: its routes, pushed frames, and a real RTSP server and MQTT broker."""

import io
import json
import re
import signal
from contextlib import contextmanager

import pytest
from clips import decoded
from paho.mqtt.client import CallbackAPIVersion, Client
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from running import passerby, serving, wait_for

from benchmarks.streaming import free_port, publishing
from passerby import Camera, load
from passerby.app.cameras.naming import slug
from passerby.app.drawing import encode

KEY = {"X-API-Key": "k"}
ODD = "Yard <b> +#"
EVERYWHERE = [[0, 0], [768, 0], [768, 576], [0, 576]]


@pytest.fixture(scope="module")
def jpegs(walkers):
    return [encode(frame.to_ndarray(format="rgb24")) for frame in decoded(walkers)]


@contextmanager
def site(folder, text, **settings):
    (file := folder / "cameras.toml").write_text(text)
    with serving(folder, "--cameras", file, detector="person-fast", **settings) as server:
        yield server


def push(server, name, jpegs, **options):
    replies = [
        server.post("/detect", params={"camera": name, "time": k / 5, **options}, content=jpeg)
        for k, jpeg in enumerate(jpegs)
    ]
    return [reply.raise_for_status().json() for reply in replies]


def events_of(replies):
    return [event for reply in replies for event in reply["events"]]


def size_of(reply):
    assert reply.headers["content-type"] == "image/jpeg"
    return Image.open(io.BytesIO(reply.content)).size


def metrics_of(server):
    families = text_string_to_metric_families(server.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


@pytest.fixture(scope="module")
def keyless(tmp_path_factory):
    text = f'[cameras.door]\n[cameras.dead]\nsource = "rtsp://127.0.0.1:{free_port()}/a"'
    with site(tmp_path_factory.mktemp("keyless"), text, max_pushed_cameras=3) as server:
        yield server


def test_pushed_frames_give_the_librarys_tracks_for_a_bounded_number_of_cameras(keyless, jpegs):
    camera = Camera(load("person-fast"), min_height=60)
    expected = [camera.update(jpeg, k / 5).track_id.tolist() for k, jpeg in enumerate(jpegs)]
    replies = push(keyless, "guest", jpegs, min_height=60)
    assert [[found["track_id"] for found in reply["detections"]] for reply in replies] == expected
    assert expected[-1] and events_of(replies)[0]["event"] == "start"
    drawn = keyless.post("/detect?camera=guest&draw=true&min_height=60", content=jpegs[-1])
    assert size_of(drawn) == (768, 576)
    assert not any(reply["detections"] for reply in push(keyless, "still", jpegs[:1] * 10))

    statuses = [keyless.post(f"/detect?camera={k}", content=jpegs[0]).status_code for k in range(4)]
    assert statuses[0] == 200 and statuses[-1] == 503
    assert metrics_of(keyless)[("passerby_pushed_cameras",)] == 3
    assert "guest" not in "".join(keyless.get(p).text for p in ("/cameras", "/events", "/metrics"))
    plain = keyless.post("/detect", content=jpegs[0]).json()
    assert "events" not in plain and "track_id" not in plain["detections"][0]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("time=1", "needs camera"),
        ("camera=a&time=nan", "time:"),
        ("camera=" + "a" * 65, "1 to 64"),
        ("camera=dead", "source of its own"),
        ("camera=door&min_height=90", "set it in the cameras file"),
    ],
)
def test_a_wrong_push_is_refused(keyless, jpegs, query, cause):
    reply = keyless.post(f"/detect?{query}", content=jpegs[0])
    assert reply.status_code == 422 and cause in reply.json()["error"]


def test_what_is_missing_is_named(keyless):
    assert (
        "Connection refused"
        in wait_for(
            lambda: re.search("no frame yet: C.*", keyless.get("/cameras/dead/frame").text)
        )[0]
    )
    for path in "/cameras/x", "/events?camera=x", "/cameras/door/visits/7/snapshot":
        assert keyless.get(path).status_code == 404


def test_without_a_key_cameras_answer_to_no_public_name(keyless):
    hosts = {"example.com": 403, "localhost:80": 200, "[::1]:80": 200, "nas.local": 200}
    assert {h: keyless.get("/cameras", headers={"Host": h}).status_code for h in hosts} == hosts


def test_a_wrong_file_stops_the_start(tmp_path):
    (file := tmp_path / "cameras.toml").write_text('[cameras.a]\nmodel = "person-patch"')
    said = passerby("serve", "--port", 0, "--cameras", file, status=2).stderr
    assert "cameras.a: 'person-patch' is a classifier" in said


def test_a_live_camera_is_shown_and_its_source_is_not(walkers, rtsp, tmp_path):
    text = f"""snapshots.folder = "kept"
        [cameras."{ODD}"]\nsource = "{rtsp.url("secret-path")}"\nzones.all = {EVERYWHERE}
        lines.gate = [[540, 0], [540, 576]]\nexcluded = [[[0, 0], [9, 0], [9, 9]]]"""
    route = "/cameras/Yard%20%3Cb%3E%20%2B%23"
    with publishing(walkers, rtsp.url("secret-path")), site(tmp_path, text, api_key="k") as server:
        routes = ["/cameras", "/events", "/metrics", route, f"{route}/visits"]
        for path in *routes, "/events/stream", f"{route}/frame", f"{route}/visits/1/snapshot":
            assert server.get(path).status_code == 401
        server.headers = KEY
        state = wait_for(
            lambda: (s := server.get(route).json())["tracks"] and s["occupancy"]["count"] and s
        )
        assert (state["name"], state["online"], state["zones"]) == (ODD, True, {"all": EVERYWHERE})
        assert state["image"] == {"width": 768, "height": 576} and len(state["excluded"]) == 1
        assert state["lines"] == {"gate": [[540, 0], [540, 576]]}
        assert size_of(server.get(f"{route}/frame")) == (768, 576)
        assert size_of(server.get(f"{route}/frame?draw=false&max_side=384")) == (384, 288)
        visit = server.get(f"{route}/visits").json()["visits"][0]
        assert size_of(server.get(visit["snapshot"])) == (768, 576)
        counts = metrics_of(server)
        assert counts["passerby_camera_frames_total", ODD] >= state["frames"] > 0
        assert counts["passerby_camera_lag_seconds", ODD] > 0
        shown = "".join(server.get(path).text for path in routes)

        first = server.get("/events?after=0&limit=1").json()["events"]
        with server.stream("GET", "/events/stream?after=0") as feed:
            server.process.terminate()
            lines = list(feed.iter_lines())
        server.process.wait(20)
    events = [json.loads(line[5:]) for line in lines if line.startswith("data:")]
    assert events[:1] == first
    assert [event["id"] for event in events] == list(range(first[0]["id"], events[-1]["id"] + 1))
    ends = [event for event in events if event["event"] == "end"]
    assert len(ends) == sum(event["event"] == "start" for event in events)
    assert {end["snapshot"] for end in ends} == {path.name for path in tmp_path.glob("kept/*")}
    assert not re.search("s3cret|secret-path|Traceback", shown + server.log.read_text())


@contextmanager
def listening(broker):
    """Each topic's payloads, as they come."""
    heard, client = {}, Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda *got: heard.setdefault(got[2].topic, []).append(got[2].payload)
    client.connect("127.0.0.1", broker.port)
    client.subscribe("#", 1)
    client.publish("ready", "yes")
    client.loop_start()
    try:
        wait_for(lambda: "ready" in heard, 20)
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


def entities_in(heard):
    """By name, with the rules of Home Assistant's MQTT discovery."""
    found = {}
    for topic in [each for each in list(heard) if each.startswith("homeassistant/")]:
        component = re.fullmatch(r"homeassistant/(\w+)/[a-zA-Z0-9_-]+/config", topic)[1]
        config = json.loads(heard[topic][-1])
        assert config["device"]["identifiers"] and config["origin"]["name"]
        assert config["device"]["name"] == ODD and config["availability_mode"] == "all"
        state = config["image_topic" if component == "image" else "state_topic"]
        gates = [each["topic"] for each in config["availability"]]
        assert not re.search("[+# ]", "".join([state, *gates]))
        if all(heard.get(gate, [b""])[-1] == b"online" for gate in gates) and state in heard:
            found[config["name"]] = heard[state][-1]
    return found


def test_home_assistant_learns_all_again_from_a_broker_that_restarts(broker, jpegs, tmp_path):
    def heard_events():
        return [json.loads(payload) for payload in heard.get("passerby/events", [])]

    text = f"""mqtt = {{ host = "127.0.0.1", port = {broker.port} }}
        [cameras."{ODD}"]\nzones."a/#" = {EVERYWHERE}\nzones.sky = [[0, 0], [9, 0], [9, 9]]"""
    with site(tmp_path, text) as server:
        with listening(broker) as heard:
            wait_for(lambda: len(entities_in(heard)) == 6, 20)
            assert set(entities_in(heard).values()) == {b"0", b"OFF"}
        broker.stop()
        events = events_of(push(server, ODD, jpegs))
        people = b"%d" % server.get("/cameras").json()["cameras"][0]["occupancy"]["count"]
        server.process.send_signal(signal.SIGSTOP)  # so that the listener is there first
        broker.start()
        with listening(broker) as heard:
            server.process.send_signal(signal.SIGCONT)
            wait_for(lambda: len(entities_in(heard)) == 7 and len(heard_events()) >= len(events))
            entities = entities_in(heard)
            assert Image.open(io.BytesIO(entities.pop("Snapshot"))).size == (768, 576)
            assert people != b"0" and entities == {
                **{"Occupancy": b"ON", "a/# occupancy": b"ON", "sky occupancy": b"OFF"},
                **{"Count": people, "a/# count": people, "sky count": b"0"},
            }
            for sent, got in zip(events, heard_events(), strict=False):
                assert got == sent | {"id": got["id"]}
            server.process.terminate()
            wait_for(lambda: heard["passerby/status"][-1] == b"offline", 20)
            assert heard[f"passerby/cameras/{slug(ODD)}/count"][-1] == b"0"
            assert heard_events()[-1]["event"] == "end"
