"""One log line and a few metrics for each request. Neither holds an image, a key or a query."""

import logging
import time
from collections.abc import Callable
from http import HTTPMethod
from urllib.parse import quote

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.registry import Collector
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

log = logging.getLogger("passerby")

_BUCKETS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self, in_flight: Callable[[], float], cameras: Collector) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(cameras)
        Gauge("passerby_jobs", "Images queued or in work", registry=registry).set_function(
            in_flight
        )
        self.requests = Counter(
            "passerby_requests", "Requests", ("method", "route", "status"), registry=registry
        )
        self.seconds = Histogram(
            "passerby_request_seconds", "Latency", ("route",), buckets=_BUCKETS, registry=registry
        )

    def response(self) -> Response:
        return Response(generate_latest(self._registry), media_type="text/plain; version=0.0.4")


class Observer:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            seconds = time.perf_counter() - start
            # Labels come from a fixed set, so that callers cannot grow the registry.
            route = getattr(scope.get("route"), "path", "other")
            method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
            self._metrics.requests.labels(method, route, status).inc()
            self._metrics.seconds.labels(route).observe(seconds)
            client, path = (scope.get("client") or "-")[0], quote(scope["path"][:200])
            log.info("%s %s %s %d %.1f ms", client, method, path, status, 1000 * seconds)
