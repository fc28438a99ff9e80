"""`POST /detect?camera=NAME`."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from fastapi import Request

from passerby import Detector, OptionError
from passerby.detection.options import DetectOptions
from passerby.errors import ImageTooLargeError
from passerby.images import Picture

from ...cameras.config import CameraSettings
from ...cameras.watcher import Watcher
from ..options import DetectQuery, DrawQuery, read_options
from ..state import Search, service_of


async def track[Result](
    request: Request,
    image: bytes,
    query: DrawQuery,
    form: dict[str, bytes],
    answer: Callable[[Search], Result],
) -> Result:
    """As `Service.detect`, for the next frame of `query.camera`."""
    service, arrival, name = service_of(request), time.monotonic(), str(query.camera)
    model, limit = query.model or service.settings.detector, service.settings.max_scanned_megapixels
    given = {
        key: getattr(query, key) for key in query.model_fields_set & set(DetectOptions.model_fields)
    }
    listed = None
    if station := service.site.stations.get(name):
        if station.settings.source:
            raise OptionError(f"camera: '{name}' has a source of its own; choose another name")
        sent = read_options(DrawQuery, request, form, {}).model_fields_set
        if fixed := sorted(sent & set(DetectQuery.model_fields)):
            raise OptionError(f"{fixed[0]}: for '{name}', set it in the cameras file")
        listed = await asyncio.wrap_future(station.pushed)
    else:
        await asyncio.wrap_future(service.catalog.loading_for_cameras(model))

    def work(detector: Detector, picture: Picture, _: int) -> Result:
        if picture.large:
            raise ImageTooLargeError("a camera's frame may have 16 megapixels at most")
        rgb, _shrink = picture.pixels()
        make = partial(Watcher, name, CameraSettings.parse(given), detector, None, megapixels=limit)
        feed = listed or service.site.guests.feed(name, (model, given), make)
        found, events = feed.push(rgb, query.time, arrival)
        return answer(
            Search(station.model if station else model, feed.detector, picture, found, events)
        )

    return await service.apply(model, Detector, image, work, request)
