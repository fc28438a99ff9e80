"""`passerby watch`, on recordings and on a real RTSP server."""

import json
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from clips import decoded, moving_bar, write_clip
from PIL import Image
from running import COMMAND, passerby, started, wait_for

from benchmarks.streaming import free_port, publishing
from passerby import Camera, OptionError, load
from passerby.app.cameras.config import read_cameras
from passerby.app.cameras.lineup import Lineup
from passerby.app.cameras.naming import slug
from passerby.app.cameras.outputs import event_lines
from passerby.video import read_video, sample

QUICK = "--model", "person-fast"
LAYOUT = {
    "zones": {"left half": [[0, 0], [384, 0], [384, 576], [0, 576]]},
    "lines": {"gate": [[540, 0], [540, 576]]},
}
CAMERA = '[cameras.yard]\nsource = "rtsp://me:s3cret@127.0.0.1/a"\n'


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def test_a_recording_gives_the_librarys_events_with_pictures_and_a_summary(walkers, tmp_path):
    (tmp_path / "site").mkdir()
    shutil.copy(walkers, tmp_path / "site" / "monday.mp4")
    (tmp_path / "site" / "cameras.toml").write_text(
        f"""[cameras.".. Yard"]\nsource = "monday.mp4"\nmodel = "person"
        zones."left half" = {LAYOUT["zones"]["left half"]}
        lines.far = [[900, 0], [900, 99]]
        lines.gate = {LAYOUT["lines"]["gate"]}""",
        "utf-8-sig",
    )
    outputs = "--out", "events.jsonl", "--snapshots", "best", "--draw", "drawn"
    done = passerby("watch", "site/cameras.toml", *QUICK, *outputs, cwd=tmp_path)

    camera, expected = Camera(load("person-fast"), **LAYOUT), []
    for frame in sample(read_video(walkers), 5):
        camera.update(frame, frame.time)
        expected += camera.events
    expected += camera.finish()
    events = lines_of((tmp_path / "events.jsonl").read_text())
    assert [
        (e["event"], e["track_id"], e["time"], e.get("zone"), e.get("direction"), e["box"]["x"])
        for e in events
    ] == [
        (e.event, e.track_id, round(e.time, 3), e.zone, e.direction, round(e.xyxy[0], 2))
        for e in expected
    ]
    assert {(e["camera"], e["file"]) for e in events} == {(".. Yard", "site/monday.mp4")}

    counts = Counter(event.event for event in expected)
    assert counts["start"] > 1 and counts["enter"] and counts["cross"]
    assert f"Yard: {counts['start']} visits" in done.stderr
    assert f"left half: entered {counts['enter']} time" in done.stderr
    assert re.findall(r"(\S+) lies outside the 768x576", done.stderr) == ["lines.far"]
    assert f"gate: {counts['cross']} crossing" in done.stderr
    snapshots = {tmp_path / e["snapshot"] for e in events if e["event"] == "end"}
    assert snapshots == set(tmp_path.glob("best/*/*.jpg")) and len(snapshots) == counts["start"]
    with Image.open(snapshots.pop()) as picture:
        assert picture.size == (768, 576)
    (drawn,) = tmp_path.glob("drawn/*/monday.mp4")
    frames = decoded(drawn)
    assert len(frames) == len(decoded(walkers))
    assert frames[0].to_ndarray(format="gray")[400:570, 539:542].max(axis=1).min() > 180


def test_a_folder_is_watched_in_order_and_past_a_broken_file(walkers, tmp_path):
    for name in "b/clip.mp4", "a/clip.mp4":
        (tmp_path / name).parent.mkdir()
        shutil.copy(walkers, tmp_path / name)
    (tmp_path / "a" / "broken.mp4").write_bytes(b"not a video")
    Image.new("RGB", (8, 8)).save(tmp_path / "thumbnail.jpg")
    done = passerby("watch", tmp_path, *QUICK, "--fps", 2, status=1)
    cameras = [event["camera"] for event in lines_of(done.stdout)]
    assert cameras and cameras == sorted(["a/clip", "b/clip"] * (len(cameras) // 2))
    assert re.search("broken.mp4: this is not a readable video", done.stderr)
    assert "passed over 1 (still images)" in done.stderr


def test_only_its_own_events_are_replaced_and_live_ones_are_kept(tmp_path):
    def write(text, live):
        with event_lines(out, live=live) as lines:
            lines.write(text)

    out, line = tmp_path / "events.jsonl", '{"event": "start"}\n'
    write(line * 3, False)
    write(line, False)
    write(line[:5], True)
    write(line, True)
    assert out.read_text() == f"{line}{line[:5]}\n{line}"
    with pytest.raises(OptionError, match="left as it is"):
        write(line, False)
    out.write_text("my notes")
    with pytest.raises(OptionError, match="left as it is"):
        write(line, True)
    assert out.read_text() == "my notes"


def test_drawing_never_replaces_a_recording(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", moving_bar(3))
    before = clip.read_bytes()
    assert "overwrite the input" in passerby("watch", clip, "--draw", tmp_path, status=2).stderr
    assert clip.read_bytes() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"add \[cameras.NAME\]"),
        ('[mqtt]\nhost = "mqtt://me:s3cret@a:1883"', "mqtt.host: .*their own keys"),
        ('[mqtt]\nhost = "a"\ntopic = "a/#"', "mqtt.topic: expected letters"),
        ('[webhook]\nurl = "me:s3cret@a"', "webhook.url: .*http://"),
        ("[camera.yard]", "'camera' is not a setting; did you mean cameras"),
        (CAMERA + "zone = 1", "cameras.yard: 'zone' is not a setting; did you mean zones"),
        (CAMERA + "url = 1", "the settings here are .*source"),
        (CAMERA + "fps = 0", "cameras.yard.fps: .*greater than"),
        (CAMERA + "zones.a = [[0, 0], [9, 9]]", "cameras.yard.zones.a: .*three or more"),
        (CAMERA + "lines.a = [[0, 0]]", "cameras.yard.lines.a: .*two different points"),
        (CAMERA + 'password = "s3cret"', "cameras.yard.source: .*needs a username"),
        (CAMERA.replace("s3cret", "s3cret/#"), "cameras.yard.source: .*%2F"),
        (CAMERA.replace("rtsp://", ""), "cameras.yard.source: .*rtsp://"),
        (CAMERA.replace('/a"', "/a"), "not valid TOML.*line 2"),
        (CAMERA.replace("yard", '"a/b"'), "no '/'"),
        ('[cameras]\nyard = "rtsp://me:s3cret@a"', "cameras.yard: expected a table"),
        ('[cameras.yard]\nsource = "gone.mp4"', "cameras.yard.source: there is no file"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_key(text, message, tmp_path):
    (file := tmp_path / "cameras.toml").write_text(text)
    with pytest.raises(OptionError, match=message) as caught:
        Lineup([str(file)], {}, None)
    assert "s3cret" not in str(caught.value)


def test_a_login_may_hold_any_character(tmp_path):
    (file := tmp_path / "a.toml").write_text(CAMERA + 'username = "a b"\npassword = "s3cret/#@"')
    settings = read_cameras(file).cameras["yard"]
    assert settings.updated(fps=2).source.address == "rtsp://a%20b:s3cret%2F%23%40@127.0.0.1/a"
    assert "s3cret" not in repr(settings)


def test_streams_are_named_without_their_secrets():
    urls = "rtsp://me:s3cret@cam/1", "http://cam/?pwd=s3cret", "rtsp://me:12/s3cret@cam/", "webcam"
    assert list(Lineup(urls, {}, None).live) == ["cam", "cam-2", "stream", "webcam"]


def test_names_stay_distinct_and_harmless():
    names = "door", "Door", "do or", "do_or", "../..", "+/#", "門", "玄関", "a" * 300, "a" * 301
    slugs = set(map(slug, names))
    assert len(slugs) == len(names) and "door" in slugs
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,60}", each) for each in slugs)


def test_live_cameras_outlast_a_stopped_and_a_stalled_server(walkers, rtsp, tmp_path):
    def starts(camera):
        text = Path(out).read_text() if out.exists() else ""
        return text.count(f'"start", "camera": "{camera}"')

    def until_a_new_visit(connections):
        wait_for(lambda: log.read_text().count("yard: connected") >= connections, 60)
        before = starts("yard")
        wait_for(lambda: starts("yard") > before, 60)

    sources = {
        "dead": f"rtsp://me:s3cret@127.0.0.1:{free_port()}/a",
        "locked": rtsp.url("yard", "viewer:wrong-s3cret"),
        "yard": rtsp.url("yard"),
    }
    file, out, log = (tmp_path / name for name in ("cameras.toml", "events.jsonl", "log"))
    file.write_text("".join(f'cameras.{name}.source = "{url}"\n' for name, url in sources.items()))
    command = [*COMMAND, "watch", file, *QUICK, "--out", out, "--snapshots", tmp_path / "best"]
    with (
        publishing(walkers, rtsp.url("yard")),
        log.open("w") as errors,
        started(command, stdout=errors, stderr=subprocess.STDOUT) as process,
    ):
        until_a_new_visit(1)
        wait_for(lambda: "locked: the camera refuses the user" in log.read_text(), 60)
        rtsp.stop()
        rtsp.start()
        until_a_new_visit(2)
        rtsp.process.send_signal(signal.SIGSTOP)
        wait_for(lambda: "yard: the camera sends nothing" in log.read_text(), 60)
        rtsp.process.send_signal(signal.SIGCONT)
        until_a_new_visit(3)
        process.terminate()
        assert process.wait(30) == 0
    events, said = lines_of(out.read_text()), log.read_text()
    opened, ended = ([e for e in events if e["event"] == kind] for kind in ("start", "end"))
    assert sorted(e["track_id"] for e in ended) == sorted({e["track_id"] for e in opened})
    assert all(Path(event["snapshot"]).is_file() for event in ended)
    assert "dead: Connection refused" in said
    assert "s3cret" not in said + out.read_text() and "Traceback" not in said
