"""What the routes share."""

import logging
import secrets
import threading
import time
from pathlib import Path

from fastapi import HTTPException, Request

from passerby import Classifier, Detector
from passerby.threads import available_cores

from ..catalog import Catalog
from ..settings import Settings
from .uploads import Uploads
from .workers import Workers

log = logging.getLogger("passerby")

WARMING = "preparing the models; the first start compiles their kernels, which takes up to 40 s"


class Service:
    def __init__(self, settings: Settings, *model_files: Path) -> None:
        self.settings = settings
        self.catalog = Catalog(settings.models_dir, *model_files)
        self.catalog.check(settings.detector, Detector)
        self.catalog.check(settings.classifier, Classifier)
        self.workers = Workers(settings.threads or available_cores(), settings.queue_size)
        self.uploads = Uploads(settings.max_upload_mb, settings.upload_timeout)
        self.not_ready: str | None = WARMING

    def warm_up(self) -> threading.Thread:
        """Prepare the default detector in the background, so that /health can say why it waits."""

        def prepare() -> None:
            start = time.perf_counter()
            try:
                self.catalog.get(self.settings.detector, Detector)
            except Exception as error:
                self.not_ready = f"the default detector cannot be used: {error}"
                log.exception(self.not_ready)
            else:
                self.not_ready = None
                log.info("ready after %.1f s", time.perf_counter() - start)

        log.info(WARMING)
        thread = threading.Thread(target=prepare, name="warm-up", daemon=True)
        thread.start()
        return thread

    def authorise(self, request: Request, form_key: bytes = b"") -> None:
        if self.settings.api_key is None:
            return
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        headers = request.headers.get("x-api-key", ""), token if scheme.lower() == "bearer" else ""
        offered = (form_key, *(header.encode("latin-1") for header in headers))
        expected = self.settings.api_key.get_secret_value().encode()
        if not any(secrets.compare_digest(key, expected) for key in offered):
            raise HTTPException(
                401,
                "the API key is missing or wrong: send it in the X-API-Key header",
                {"WWW-Authenticate": "Bearer"},
            )


def service_of(request: Request) -> Service:
    return request.app.state.service
