"""The real command, as a process."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

COMMAND = [sys.executable, "-m", "passerby"]


def passerby(*arguments, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


@contextmanager
def started(command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Server(httpx.Client):
    """A client of a real uvicorn on a free loopback port."""

    def __init__(self, process, log):
        self.process, self.log = process, log
        url = wait_for(
            lambda: re.search(r"http://127\.0\.0\.1:\d+", log.read_text()) or process.poll()
        )
        assert process.poll() is None, log.read_text()
        super().__init__(base_url=url[0], timeout=120, trust_env=False)


@contextmanager
def serving(folder, *arguments, **settings):
    environment = os.environ | {f"PASSERBY_{k.upper()}": str(v) for k, v in settings.items()}
    command, log = [*COMMAND, "serve", "--port", 0, *arguments], folder / "service.log"
    with (
        log.open("w") as file,
        started(command, env=environment, stderr=file) as process,
        Server(process, log) as server,
    ):
        wait_for(lambda: server.get("/health").status_code == 200)
        yield server
