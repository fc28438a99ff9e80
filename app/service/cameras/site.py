"""All of the service's cameras, and the way of their events."""

import asyncio
import threading
from concurrent.futures import Executor, Future
from functools import partial
from pathlib import Path

from fastapi import HTTPException

from passerby import Detector, OptionError, PasserbyError

from ...cameras.config import CameraSettings, CamerasFile, read_cameras
from ...cameras.mqtt import Mqtt
from ...cameras.snapshots import SnapshotStore
from ...cameras.watcher import Visit
from ...cameras.webhook import Webhook
from ...catalog import Catalog
from ...replies import CameraEvent
from ...settings import Settings
from .events import EventLog
from .pushed import Guests
from .station import Station


class Site:
    def __init__(self, settings: Settings, catalog: Catalog, pool: Executor) -> None:
        self._settings, self._pool = settings, pool
        file = read_cameras(settings.cameras) if settings.cameras else CamerasFile()
        self.stations: dict[str, Station] = {}
        self._catalogs = dict.fromkeys(catalog.models, catalog)  # by the `model` of a camera
        for name, camera in file.cameras.items():
            try:
                self.stations[name] = self._station(name, camera, catalog)
            except PasserbyError as error:
                raise OptionError(f"{settings.cameras}: cameras.{name}: {error}") from None
        self.events, self.guests = EventLog(), Guests(settings.max_pushed_cameras)
        self._store = SnapshotStore(file.snapshots) if file.snapshots else None
        self._mqtt = Mqtt(file.mqtt, file.cameras) if file.mqtt else None
        outlets = {"mqtt": self._mqtt, "webhook": Webhook(file.webhook) if file.webhook else None}
        self.outlets: dict[str, Mqtt | Webhook] = {k: each for k, each in outlets.items() if each}

    def station(self, name: str) -> Station:
        if name not in self.stations:
            raise HTTPException(404, f"there is no camera {name[:100]!r}: /cameras lists them")
        return self.stations[name]

    async def run(self) -> None:
        """Until it is cancelled, which ends the open visits and sends the last events."""
        for station in self.stations.values():
            if self._mqtt:
                self._mqtt.show_occupancy(station.name, station.occupancy())
            limit = self._settings.max_scanned_megapixels
            arguments = self._loading(station), partial(self._hear, station), self._pool, limit
            threading.Thread(target=station.run, args=arguments, daemon=True).start()
        for outlet in self.outlets.values():
            outlet.start()
        try:
            while True:
                await asyncio.to_thread(self._tend)
                await asyncio.sleep(1)
        finally:
            await self.end_visits()
            await asyncio.gather(*(asyncio.to_thread(o.close) for o in self.outlets.values()))

    async def end_visits(self) -> None:
        await asyncio.gather(*(asyncio.to_thread(each.close) for each in self.stations.values()))
        self.events.close()

    def _station(self, name: str, camera: CameraSettings, catalog: Catalog) -> Station:
        source, model = camera.source, camera.model or self._settings.detector
        if source and source.kind == "recordings" and Path(source.address).is_dir():
            raise OptionError("source: a folder of recordings is for `passerby watch`")
        if model in self._catalogs or not Path(model).is_file():
            title = model
        else:  # in a catalog of its own, where it hides no model of the same name
            title = Path(model).stem
            self._catalogs[model] = Catalog(None, Path(model))
        self._catalogs.get(model, catalog).check(title, Detector)
        given = self._settings.detect_defaults | camera.given(CameraSettings) | {"model": model}
        return Station(name, CameraSettings.parse(given), title)

    def _loading(self, station: Station) -> Future[Detector]:
        return self._catalogs[str(station.settings.model)].loading_for_cameras(station.model)

    def _tend(self) -> None:
        self.guests.expire()
        for station in self.stations.values():
            station.end_pushed_visits()
            if self._mqtt:
                self._mqtt.show_online(station.name, station.problem is None)

    def _hear(self, station: Station, event: CameraEvent, visit: Visit) -> None:
        """The picture goes first, so that an automation that the event starts finds it."""
        if event.event == "end":
            station.remember(visit)
            if self._store:
                stored = self._store.add(visit.start, visit.jpeg)
                event = event.model_copy(update={"snapshot": stored})
        if self._mqtt:
            if event.event in ("start", "end"):
                self._mqtt.show_snapshot(station.name, visit.jpeg)
            self._mqtt.show_occupancy(station.name, station.occupancy())
        event = self.events.add(event)
        for outlet in self.outlets.values():
            outlet.send(event)
