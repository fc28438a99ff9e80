"""Assembling and running the service."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from passerby.errors import ImageTooLargeError, OptionError, PasserbyError

from ..catalog import UnknownModelError
from ..settings import Settings
from . import deepstack, doods, routes
from .cameras import routes as cameras
from .cameras.metrics import CameraMetrics
from .connections import Connection
from .frigate import FrigateDetector
from .observing import Metrics, Observer
from .state import Service

_PAGE = Path(__file__).parents[1] / "page"
_PAGE_FILES = {"/": "index.html"} | {
    f"/{file.name}": file.name for file in _PAGE.iterdir() if file.suffix in (".js", ".css")
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:",
    "Cache-Control": "no-cache",
}
_STATUSES = {UnknownModelError: 404, ImageTooLargeError: 413, OptionError: 422}
_CLIENT_LEFT = 499


def create_app(settings: Settings | None = None, *model_files: Path) -> FastAPI:
    service = Service(settings or Settings.read(), *model_files)
    endpoint = service.settings.zmq
    listeners = [
        service.site.run,
        *([FrigateDetector(service, endpoint).serve] if endpoint else []),
    ]

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        service.warm_up()
        tasks = [asyncio.create_task(listen()) for listen in listeners]
        yield
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        service.workers.close()

    app = FastAPIOffline(
        title="Passerby",
        summary="Finds people in images on a plain CPU.",
        version=version("passerby"),
        lifespan=lifespan,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},  # which is on the internet
    )
    app.state.service = service
    app.state.metrics = Metrics(lambda: service.workers.admitted, CameraMetrics(service.site))
    app.add_middleware(Observer, metrics=app.state.metrics)
    for router in (routes.guarded, routes.public, cameras.router, deepstack.router, doods.router):
        app.include_router(router)
    for path in _PAGE_FILES:
        app.add_api_route(path, _page, include_in_schema=False)
    for kind in (PasserbyError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _error_reply)
    return app


def serve(settings: Settings, *model_files: Path) -> None:
    """Run until a signal arrives, then finish the requests in flight."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it would log body bytes
    config = uvicorn.Config(
        create_app(settings, *model_files),
        host=settings.host,
        port=settings.port,
        log_config=None,
        access_log=False,
        http=cast(Any, partial(Connection, patience=settings.upload_timeout)),
        ws="none",
        timeout_graceful_shutdown=25,  # within the 30 s that Compose and Kubernetes allow
        timeout_keep_alive=75,  # beyond a proxy's usual 60 s, so that it closes first
    )
    with suppress(KeyboardInterrupt):
        _Server(config).run()


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: Any = None) -> None:
        """Live feeds get the last events and end, or Uvicorn would wait for them."""
        await cast(FastAPI, self.config.app).state.service.site.end_visits()
        await super().shutdown(sockets)


async def _page(request: Request) -> FileResponse:
    return FileResponse(_PAGE / _PAGE_FILES[request.scope["route"].path], headers=_PAGE_HEADERS)


async def _error_reply(request: Request, error: Exception) -> JSONResponse:
    status, cause, headers = 500, "the service failed: its log has the cause", None
    if isinstance(error, HTTPException):
        status, cause, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, PasserbyError):
        status, cause = _STATUSES.get(type(error), 400), str(error)
    elif isinstance(error, ClientDisconnect):
        status, cause = _CLIENT_LEFT, "the client left"
    if request.scope["path"].startswith(deepstack.PREFIX):
        status = 400 if status in (413, 422) else status
        return JSONResponse({"success": False, "error": cause}, status, headers)
    return JSONResponse({"error": cause}, status, headers)
