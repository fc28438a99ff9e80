"""Events as HTTP posts, in order."""

import base64
import logging
import threading
import time
from collections import deque
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import quote, unquote_to_bytes, urlsplit

from ..replies import CameraEvent
from .destinations import QUEUE_SIZE, WebhookSettings

log = logging.getLogger("passerby")

_TIMEOUT, _FIRST_RETRY, _LAST_RETRY, _FAREWELL = 10, 0.5, 30, 2  # seconds
_TRIES = 8  # of one event at a receiver that can be reached, so that it cannot block the rest


class Webhook:
    """No call waits for the receiver. It follows no redirect, and logs no part of its URL."""

    def __init__(self, settings: WebhookSettings) -> None:
        self.dropped = 0
        self._url = url = urlsplit(settings.url.get_secret_value())
        self._headers = {"Content-Type": "application/json", "User-Agent": "passerby"}
        if url.username:
            login = base64.b64encode(unquote_to_bytes(f"{url.username}:{url.password or ''}"))
            self._headers["Authorization"] = f"Basic {login.decode()}"
        self._headers |= settings.headers
        self._waiting: deque[CameraEvent] = deque()  # the first is being sent
        self._changed, self._problem = threading.Condition(), ""

    def start(self) -> None:
        threading.Thread(target=self._send_all, name="webhook", daemon=True).start()

    def send(self, event: CameraEvent) -> None:
        with self._changed:
            if len(self._waiting) < QUEUE_SIZE:
                self._waiting.append(event)
                self._changed.notify_all()
            else:
                self.dropped += 1

    def close(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting, _FAREWELL)

    def _send_all(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
            delivered = self._deliver(self._waiting[0].line_of_json().encode())
            with self._changed:
                self._waiting.popleft()
                self.dropped += not delivered
                self._changed.notify_all()

    def _deliver(self, body: bytes) -> bool:
        url, tries, pause = self._url, 0, _FIRST_RETRY
        kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
        target = quote(f"{url.path or '/'}?{url.query}".removesuffix("?"), "%/?=&:@!$'()*+,;")
        while tries < _TRIES:
            try:
                with closing(kind(url.netloc.rpartition("@")[2], timeout=_TIMEOUT)) as connection:
                    connection.connect()
                    tries += 1
                    connection.request("POST", target, body, self._headers)
                    status = connection.getresponse().status
            except (OSError, HTTPException, UnicodeError) as error:
                self._log(getattr(error, "strerror", None) or type(error).__name__)
            else:
                self._log("delivering" if status < 300 else f"the receiver answers {status}")
                if status < 500 and status not in (408, 429):
                    return status < 300
            time.sleep(pause)
            pause = min(2 * pause, _LAST_RETRY)
        return False

    def _log(self, problem: str) -> None:
        if problem != self._problem:
            self._problem = problem
            log.info("webhook: %s", problem)
