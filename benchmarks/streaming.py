"""Real RTSP and MQTT servers on loopback, and cameras that replay encoded packets."""

import json
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Self

import av

LOGIN = "viewer:s3cret"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Daemon:
    """A server process that can be stopped and started again on its port."""

    def __init__(self, command: list[str | Path], port: int) -> None:
        self.command, self.port = command, port

    def start(self) -> Self:
        quiet = subprocess.DEVNULL
        self.process = subprocess.Popen(self.command, stdout=quiet, stderr=quiet)
        while True:
            assert self.process.poll() is None, f"{self.command} ended"
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return self
            time.sleep(0.02)

    def stop(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    __enter__, __exit__ = start, stop


class RtspServer(Daemon):
    def __init__(self, folder: Path) -> None:
        port, (user, password) = free_port(), LOGIN.split(":")
        others = "api", "metrics", "pprof", "playback", "rtmp", "hls", "webrtc", "srt"
        rights = [{"action": "publish"}, {"action": "read"}]
        settings = dict.fromkeys(others, False) | {
            "rtspAddress": f"127.0.0.1:{port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [{"user": user, "pass": password, "permissions": rights}],
            "paths": {"all_others": {}},
        }
        (file := folder / "mediamtx.yml").write_text(json.dumps(settings))
        super().__init__(["mediamtx", file], port)

    def url(self, path: str, login: str = LOGIN) -> str:
        return f"rtsp://{login}@127.0.0.1:{self.port}/{path}"


class Broker(Daemon):
    def __init__(self, folder: Path) -> None:
        port, file = free_port(), folder / "mosquitto.conf"
        file.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
        super().__init__(["mosquitto", "-c", file], port)


@contextmanager
def publishing(clip: Path, url: str) -> Iterator[None]:
    """Sends a clip without B-frames again and again, at its own pace, and reconnects."""
    stop = threading.Event()

    def send() -> None:
        options = {"rtsp_transport": "tcp"}
        with av.open(clip) as source, av.open(url, "w", "rtsp", options) as output:
            stream = source.streams.video[0]
            copy, period = output.add_stream_from_template(stream), 1 / stream.guessed_rate
            packets = [(bytes(p), p.is_keyframe) for p in source.demux(stream) if p.size]
            began = time.monotonic()
            for number in count():
                if stop.wait(began + number * float(period) - time.monotonic()):
                    return
                data, is_keyframe = packets[number % len(packets)]
                packet = av.Packet(data)
                packet.stream, packet.is_keyframe = copy, is_keyframe
                packet.pts, packet.dts, packet.time_base = number, number, period
                output.mux(packet)

    def keep_sending() -> None:
        while not stop.wait(0.1):
            with suppress(av.FFmpegError):
                send()

    (thread := threading.Thread(target=keep_sending, daemon=True)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join(5)
