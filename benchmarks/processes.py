"""The real command and service, as processes on loopback."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

COMMAND = [sys.executable, "-m", "passerby"]


def run(*arguments: Any) -> tuple[float, float]:
    """The seconds that a command takes, and the most megabytes that it holds."""
    start, peak = time.perf_counter(), 0.0
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, megabytes(process.pid, "VmHWM"))
            time.sleep(0.01)
    assert process.returncode == 0
    return time.perf_counter() - start, peak


def megabytes(pid: int, field: str = "VmRSS") -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


class Client(HTTPConnection):
    """The standard library's client costs the least, and it shares the server's cores."""

    def __init__(self, port: int) -> None:
        super().__init__("127.0.0.1", port, timeout=120)

    def ask(self, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        self.request("GET" if body is None else "POST", path, body)
        response = self.getresponse()
        return response.status, response.read()


@contextmanager
def serving(*prefix: str, **environment: str) -> Iterator[tuple[int, int]]:
    """The port and the process id of a service that is ready."""
    command = [*prefix, *COMMAND, "serve", "--host", "127.0.0.1", "--port", "0"]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, stderr=log, env=os.environ | environment) as process,
    ):
        try:
            while "ready after" not in (text := Path(log.name).read_text()) or "http:" not in text:
                assert process.poll() is None, text
                time.sleep(0.01)
            yield int(re.findall(r"127\.0\.0\.1:(\d+)", text)[0]), process.pid
        finally:
            process.terminate()
