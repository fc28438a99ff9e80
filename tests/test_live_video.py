"""Live sources, from servers on loopback."""

import io
import threading
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest
from clips import moving_bar, write_clip
from PIL import Image
from running import wait_for

from benchmarks.streaming import free_port
from passerby.video import LiveVideo, VideoError, open_file, open_stream, open_webcam


@contextmanager
def web_camera(content_type, parts, status=200):
    """Sends `parts`, and then keeps the connection open."""
    done = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            if "multipart" not in content_type:
                self.send_header("Content-Length", str(len(parts[0])))
            self.end_headers()
            with suppress(OSError):
                self.wfile.writelines(parts)
            done.wait(30 * ("multipart" in content_type))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://me:s3cret@127.0.0.1:{server.server_port}/video?key=s3cret"
        finally:
            done.set()
            server.shutdown()


def mjpeg_part(picture):
    Image.fromarray(picture).save(jpeg := io.BytesIO(), "JPEG", quality=95)
    head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % jpeg.tell()
    return head + jpeg.getvalue() + b"\r\n"


def bar_in(frame):
    return np.argmax(frame.rgb().mean(axis=(0, 2)) > 160)


def test_a_slow_reader_of_mjpeg_gets_the_newest_frame():
    sent = threading.Event()

    @contextmanager
    def connect():
        with open_stream(url, {}) as container:
            try:
                yield container
            finally:
                sent.set()

    kind = "multipart/x-mixed-replace; boundary=frame"
    with web_camera(kind, map(mjpeg_part, moving_bar(50))) as url:
        video = LiveVideo(connect, 1000)
        assert video.wait(20)
    with closing(video):
        sent.wait(20)
        assert bar_in(video.newest()) == 49
        assert video.newest() is None


def test_a_reader_that_falls_behind_skips_to_a_key_frame(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", moving_bar(500, (512, 16)), rate=50, encoder={"bf": "0"})
    with closing(LiveVideo(partial(open_file, clip), 10, paced=True)) as video:
        wait_for(lambda: video._waiting and video._waiting[0].packet.pts > 0, 20)
        assert video._waiting[0].packet.is_keyframe
        frame = video.newest()
        assert bar_in(frame) == round(frame.stored.time * 50) >= 20
        assert video.dropped > 0


def test_errors_name_the_cause_and_no_part_of_the_url(tmp_path):
    recording = write_clip(tmp_path / "a.flv", moving_bar(5)).read_bytes()
    playlist = b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n"
    for status, content, cause in [
        (401, b"", "refuses the user name or password"),
        (404, b"", "no stream at this path"),
        (200, recording, "a recording, not a live stream"),
        (200, playlist, "no RTSP or MJPEG"),
        (200, b"<html>Log in</html>", "no RTSP or MJPEG"),
    ]:
        with (
            web_camera("application/vnd.apple.mpegurl", [content], status) as url,
            pytest.raises(VideoError, match=cause) as caught,
            open_stream(url, {}),
        ):
            pass
        assert "s3cret" not in str(caught.value)


def test_a_dead_camera_is_tried_again_and_told_of_once():
    heard, url = [], f"rtsp://me:s3cret@127.0.0.1:{free_port()}/a"
    with closing(LiveVideo(partial(open_stream, url, {}), 5, heard.append)) as video:
        wait_for(lambda: video.reconnections >= 2, 20)
        assert heard == [video.problem] == ["Connection refused"]
        assert not video.wait(0)


def test_raw_frames_as_webcams_give_them():
    connect = partial(av.open, "testsrc=s=64x48:r=30,format=yuyv422,realtime", "r", "lavfi")
    with closing(LiveVideo(connect, 30)) as video:
        assert video.wait(20)
        assert video.newest().rgb().shape == (48, 64, 3)


def test_a_missing_webcam_is_an_error(tmp_path):
    with pytest.raises(VideoError), open_webcam(str(tmp_path / "video9"), {}):
        pass
