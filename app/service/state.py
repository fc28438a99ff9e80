"""What every protocol shares: the models, the workers and the key."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fastapi import HTTPException, Request

from passerby import Classifier, Detections, Detector
from passerby.detection.options import DetectOptions
from passerby.images import ImageLike, Picture, open_image
from passerby.threads import available_cores

from ..catalog import Catalog
from ..replies import CameraEvent
from ..settings import Settings
from .cameras.site import Site
from .options import DetectQuery
from .uploads import Uploads
from .workers import Workers

log = logging.getLogger("passerby")

WARMING = "preparing the models; the first start compiles their kernels, which takes up to 40 s"


class Search(NamedTuple):
    """A finished detection, while its picture is still open."""

    model: str
    detector: Detector
    picture: Picture
    found: Detections
    events: list[CameraEvent] | None = None  # of a camera's frame


class _LargeImageError(Exception):
    """The image belongs in the queue of large ones."""


class Service:
    def __init__(self, settings: Settings, *model_files: Path) -> None:
        self.settings = settings
        self.catalog = Catalog(settings.models_dir, *model_files)
        self.catalog.check(settings.detector, Detector)
        self.catalog.check(settings.classifier, Classifier)
        for problem in self.catalog.damaged.values():
            log.warning("left out: %s", problem)
        self.workers = Workers(settings.threads or available_cores(), settings.queue_size)
        self.uploads = Uploads(settings.max_upload_mb, settings.upload_timeout, self.accepts)
        self.site = Site(settings, self.catalog, self.workers.cameras)
        self.not_ready: str | None = WARMING

    def warm_up(self) -> None:
        """Prepare the default detector in the background, so that /health can say why it waits."""

        def report(loading: Future[Detector]) -> None:
            if error := loading.exception():
                self.not_ready = f"the default detector cannot be used: {error}"
                log.error(self.not_ready, exc_info=error)
            else:
                self.not_ready = None
                log.info("ready after %.1f s", time.perf_counter() - start)

        log.info(WARMING)
        start = time.perf_counter()
        self.catalog.loading(self.settings.detector, Detector).add_done_callback(report)

    async def detect[Result](
        self,
        image: ImageLike,
        query: DetectQuery,
        answer: Callable[[Search], Result],
        request: Request | None = None,
    ) -> Result:
        """Search an image, and put the result into a protocol's form, both on a worker."""
        name, limit = query.model or self.settings.detector, self.settings.max_scanned_megapixels
        options: dict[str, Any] = {key: getattr(query, key) for key in DetectOptions.model_fields}

        def work(detector: Detector, picture: Picture, threads: int) -> Result:
            found = detector.detect(
                picture, threads=threads, max_scanned_megapixels=limit, **options
            )
            return answer(Search(name, detector, picture, found))

        return await self.apply(name, Detector, image, work, request)

    async def apply[Kind: (Detector, Classifier), Result](
        self,
        name: str,
        kind: type[Kind],
        image: ImageLike,
        work: Callable[[Kind, Picture, int], Result],
        request: Request | None = None,
    ) -> Result:
        """`work(model, picture, threads)` on a worker. None is held while the model loads."""
        loading = self.catalog.loading(name, kind)
        model = loading.result() if loading.done() else await asyncio.wrap_future(loading)
        limits = self.settings.max_megapixels, self.settings.max_decoding_mb

        def job(may_be_large: bool, threads: int) -> Result:
            with open_image(image, "rgb", *limits) as picture:
                if picture.large and not may_be_large:
                    raise _LargeImageError
                return work(model, picture, threads)

        try:
            return await self.workers.run(partial(job, False), request)
        except _LargeImageError:
            pass
        return await self.workers.run(partial(job, True), request, large=True)

    def accepts(self, request: Request, form_key: bytes = b"") -> bool:
        if self.settings.api_key is None:
            return True
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        headers = [request.headers.get(name, "") for name in ("x-api-key", "doods-auth-key")]
        headers.append(token if scheme.lower() == "bearer" else "")
        offered = (form_key, *(header.encode("latin-1") for header in headers))
        expected = self.settings.api_key.get_secret_value().encode()
        return any(secrets.compare_digest(key, expected) for key in offered)

    def authorise(self, request: Request, form_key: bytes = b"") -> None:
        if not self.accepts(request, form_key):
            raise HTTPException(
                401,
                "the API key is missing or wrong: send it in the X-API-Key header",
                {"WWW-Authenticate": "Bearer"},
            )


def service_of(request: Request) -> Service:
    return request.app.state.service
