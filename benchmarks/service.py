"""The service's start, overhead, scaling and endurance. All traffic stays on loopback."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
import typer

import passerby
from benchmarks.common import CLASSIFIERS, DETECTORS, people, print_table, timed
from benchmarks.processes import Client, megabytes, serving
from benchmarks.scenes import SOURCES, scene

Request = tuple[str, bytes]
Rows = Iterator[tuple[str, str]]


def send_all(port: int, requests: Sequence[Request], clients: int) -> list[tuple[int, bytes]]:
    """The answers, in order."""
    answers = [(0, b"")] * len(requests)

    def send(first: int) -> None:
        client = Client(port)
        for k in range(first, len(requests), clients):
            answers[k] = client.ask(*requests[k])
        client.close()

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(send, range(clients)))
    return answers


def starting() -> Rows:
    with tempfile.TemporaryDirectory() as cache:
        for name in "the very first time", "once compiled":
            start = time.perf_counter()
            with serving(NUMBA_CACHE_DIR=cache) as (port, pid):
                yield f"Ready, {name}", f"{time.perf_counter() - start:.1f} s"
                send_all(port, [("/detect", scene(k, 1920, 1080)) for k in SOURCES] * 50, 4)
                yield "Its peak memory, serving 1080p", f"{megabytes(pid, 'VmHWM'):.0f} MB"


def overhead() -> Rows:
    """Each request is paired with a call of the library, so that drift hits both alike."""
    detect = passerby.load("person").detect
    with serving() as (port, _):
        ask = partial(Client(port).ask, "/detect")
        for kind in SOURCES:
            image = scene(kind, 640, 480)
            added = [timed(ask, image)[1] - timed(detect, image)[1] for _ in range(300)]
            yield f"HTTP adds at 640x480, {kind}", f"{np.median(added):.1f} ms"


def scaling() -> Rows:
    requests, rates = [("/detect", s.path.read_bytes()) for s in people("test-pets").scenes] * 5, []
    for cores in "0", "0,1":
        with serving("taskset", "-c", cores) as (port, _):
            rates.append(1000 * len(requests) / timed(send_all, port, requests, 8)[1])
    both = f"{rates[0]:.0f} and {rates[1]:.0f}: {rates[1] / rates[0]:.2f} times"
    yield "Requests a second of test-pets, one core and two", both


def endurance(count: int, clients: int) -> Rows:
    images = [scene(k, *size) for k in SOURCES for size in ((320, 320), (640, 480), (96, 160))]
    images += [b"no image", images[1][:9000]]
    kinds = [(f"/detect?model={name}", image) for name in DETECTORS for image in images]
    kinds += [(f"/classify?model={name}", image) for name in CLASSIFIERS for image in images]
    kinds += [("/detect", scene("crowded", 1920, 1080)), ("/detect?draw=true", images[3])]
    rng, memory, health, same = np.random.default_rng(0), [], [], 0
    with serving() as (port, pid), ThreadPoolExecutor(1) as pool:
        alone, watcher = send_all(port, kinds, 1), Client(port)
        for picks in np.array_split(rng.integers(len(kinds), size=count), 10):
            load, samples = pool.submit(send_all, port, [kinds[k] for k in picks], clients), []
            while not load.done():
                health.append(timed(watcher.ask, "/health")[1])
                samples.append(megabytes(pid))
                time.sleep(0.05)
            same += sum(answer == alone[k] for answer, k in zip(load.result(), picks, strict=True))
            memory.append(np.median(samples))
    yield f"Answers to {clients} clients that equal the one given alone", f"{same} of {count}"
    yield "Memory in the first and the last tenth", f"{memory[0]:.0f} and {memory[-1]:.0f} MB"
    yield (
        "`/health` meanwhile: median and slowest",
        f"{np.median(health):.0f} and {max(health):.0f} ms",
    )


def main(requests: int = 20_000, clients: int = 64) -> None:
    cv2.setNumThreads(1)
    parts = starting(), overhead(), scaling(), endurance(requests, clients)
    print_table(("The service", "Measured"), (row for part in parts for row in part))


if __name__ == "__main__":
    typer.run(main)
