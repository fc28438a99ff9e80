"""HTTP connections that a slow or silent client cannot keep for ever."""

import asyncio
from typing import Any

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

_LAST_CHANCE = 3  # seconds for an unfinished upload, once the service is stopping


class Connection(H11Protocol):
    """On h11, since httptools drops the body of a request that offers `Upgrade: h2c`.

    Uvicorn times only the silence after a reply. This times what is sent while no route is reading:
    a request's head, or the rest of a body that has been refused.
    """

    def __init__(self, *arguments: Any, patience: float, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._patience = patience
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._set_timer(True)

    def handle_events(self) -> None:
        super().handle_events()
        self._time_unread()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._time_unread()

    def _time_unread(self) -> None:
        unread, _ = self.conn.trailing_data
        begun = bool(unread) or self.conn.their_state is h11.SEND_BODY
        self._set_timer(begun and (self.cycle is None or self.cycle.response_complete))

    def connection_lost(self, exc: Exception | None) -> None:
        self._set_timer(False)
        super().connection_lost(exc)

    def shutdown(self) -> None:
        super().shutdown()
        self.loop.call_later(_LAST_CHANCE, self._drop_upload)

    def _drop_upload(self) -> None:
        if self.conn.their_state is h11.SEND_BODY:
            self.transport.abort()

    def _set_timer(self, running: bool) -> None:
        if running:
            self._timer = self._timer or self.loop.call_later(self._patience, self.transport.close)
        elif self._timer:
            self._timer.cancel()
            self._timer = None

    def _unsupported_upgrade_warning(self) -> None:
        """Declining an upgrade is ordinary HTTP, and Java offers one with every request."""
