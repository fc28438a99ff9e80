"""`serve --cameras` on two cores with eight 720p RTSP cameras, MQTT, and a client of `/detect`.

It needs mediamtx and mosquitto on the PATH, and keeps everything on loopback.
"""

import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import psutil
import typer
from paho.mqtt.client import Client as Subscriber
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.common import people, print_table, timed
from benchmarks.processes import Client, megabytes, serving
from benchmarks.streaming import Broker, RtspServer, publishing
from benchmarks.watching import SCENES, record, replayed

RATE, SIZE, CLIP_SECONDS, SETTLE_SECONDS = 5, (1280, 720), 18, 10
LAYOUT = """
zones.left = [[0, 0], [640, 0], [640, 720], [0, 720]]
lines.gate = [[800, 0], [800, 720]]
"""


def there_and_back(clip: Path, folder: Path) -> Path:
    """So that it loops without a jump."""
    pictures = list(replayed(clip, RATE, CLIP_SECONDS))
    return record(folder / f"{clip.stem}.mp4", iter(pictures + pictures[::-1]), SIZE, RATE)


@contextmanager
def delays_of_events(port: int) -> Iterator[list[float]]:
    """Seconds from the sending of a frame to its event's arrival from the broker."""

    def hear(*got: Any) -> None:
        arrival = datetime.fromisoformat(json.loads(got[2].payload)["timestamp"])
        # An H.264 frame counts as arrived only when the next one begins.
        delays.append(time.time() - arrival.timestamp() + 1 / RATE)

    delays: list[float] = []
    subscriber = Subscriber(CallbackAPIVersion.VERSION2)
    subscriber.on_message = hear
    subscriber.connect("127.0.0.1", port)
    subscriber.subscribe("passerby/events", 1)
    subscriber.loop_start()
    try:
        yield delays
    finally:
        subscriber.disconnect()
        subscriber.loop_stop()


def totals(client: Client) -> np.ndarray:
    """Each camera's frames, drops and reconnections."""
    states = json.loads(client.ask("/cameras")[1])["cameras"]
    return np.array([[s["frames"], s["dropped"], s["reconnections"]] for s in states])


def spread(milliseconds: Any) -> str:
    return ", ".join(f"{each:.0f}" for each in np.percentile(milliseconds, [50, 99, 100]))


def soak(
    port: int, pid: int, broker: int, seconds: float, pause: float
) -> Iterator[tuple[str, Any]]:
    client, service = Client(port), psutil.Process(pid)
    photo = people("test-pets").scenes[0].path.read_bytes()
    while not totals(client)[:, 0].all():
        time.sleep(0.5)
    time.sleep(SETTLE_SECONDS)
    before, began, answers, memory = totals(client), time.monotonic(), [], []
    service.cpu_percent()
    with delays_of_events(broker) as delays:
        while time.monotonic() < began + seconds:
            (status, _), milliseconds = timed(client.ask, "/detect", photo)
            answers.append((status, milliseconds))
            memory.append(megabytes(pid))
            time.sleep(pause)
    counts, (statuses, waits) = totals(client) - before, np.transpose(answers)
    yield "Frames a second, slowest camera", counts[:, 0].min() / (time.monotonic() - began)
    yield "Frames looked at, dropped; reconnections", "{}, {}; {}".format(*counts.sum(axis=0))
    yield "Events", len(delays)
    yield "Frame to event, ms: median, 99%, most", spread(1000 * np.array(delays))
    yield "`/detect`: answered of sent", f"{(statuses == 200).sum()} of {len(statuses)}"
    yield "`/detect`, ms: median, 99%, most", spread(waits)
    yield (
        "MB in each quarter",
        ", ".join(f"{part.mean():.0f}" for part in np.array_split(memory, 4)),
    )
    yield "Most MB", megabytes(pid, "VmHWM")
    yield "Cores used", service.cpu_percent() / 100


def main(
    minutes: float = 20,
    cameras: int = 8,
    busy: Annotated[int, typer.Option(help="Cameras that show people all the time.")] = 4,
    pause: Annotated[float, typer.Option(help="Seconds between requests to /detect.")] = 1,
) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        crowd, *empty = (there_and_back(clip, folder) for clip in SCENES.values())
        rtsp, broker = (stack.enter_context(kind(folder)) for kind in (RtspServer, Broker))
        text = f'mqtt = {{ host = "127.0.0.1", port = {broker.port} }}\n'
        text += 'snapshots = { folder = "snapshots", max_mb = 20 }\n'
        for number, clip in enumerate([*[crowd] * busy, *islice(cycle(empty), cameras - busy)]):
            stack.enter_context(publishing(clip, url := rtsp.url(str(number))))
            text += f'[cameras.{number}]\nsource = "{url}"{LAYOUT}'
        (file := folder / "cameras.toml").write_text(text)
        service = serving("taskset", "-c", "0,1", PASSERBY_CAMERAS=str(file))
        port, pid = stack.enter_context(service)
        print_table(("Measure", "Value"), soak(port, pid, broker.port, 60 * minutes, pause))


if __name__ == "__main__":
    typer.run(main)
