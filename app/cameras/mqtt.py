"""Events and states on MQTT, described so that Home Assistant finds them."""

import json
import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from ..replies import CameraEvent, Occupancy
from .config import CameraSettings
from .destinations import QUEUE_SIZE, MqttSettings
from .naming import slug

log = logging.getLogger("passerby")

_KEEPALIVE, _LAST_RETRY, _FAREWELL = 20, 10, 2  # seconds


class Mqtt:
    """No call waits for the broker. Events queue up; of each state only the latest is kept."""

    def __init__(self, settings: MqttSettings, cameras: Mapping[str, CameraSettings]) -> None:
        self.dropped = 0
        self._settings, self._status = settings, f"{settings.topic}/status"
        self._lock, self._problem = threading.Lock(), ""
        self._retained: dict[str, str | bytes] = {}
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if settings.username:
            client.username_pw_set(settings.username, settings.password.get_secret_value())
        if settings.tls:
            client.tls_set()
        client.max_queued_messages_set(QUEUE_SIZE)
        client.reconnect_delay_set(1, _LAST_RETRY)
        client.will_set(self._status, "offline", 1, retain=True)
        client.on_connect = self._on_connect
        client.on_connect_fail = lambda *_: self._log("cannot reach the broker")
        if settings.discovery:
            for name, camera in cameras.items():
                self._retained.update(self._discovery(name, camera))
        self._retained[self._status] = "online"

    def start(self) -> None:
        port = self._settings.port or (8883 if self._settings.tls else 1883)
        self._client.connect_async(self._settings.host, port, _KEEPALIVE)
        self._client.loop_start()

    def send(self, event: CameraEvent) -> None:
        sent = self._client.publish(f"{self._settings.topic}/events", event.line_of_json(), 1)
        with self._lock:
            self.dropped += sent.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE

    def show_online(self, camera: str, online: bool) -> None:
        self._retain(f"{self._place(camera)}/status", "online" if online else "offline")

    def show_snapshot(self, camera: str, jpeg: bytes) -> None:
        self._retain(f"{self._place(camera)}/snapshot", jpeg)

    def show_occupancy(self, camera: str, occupancy: Occupancy) -> None:
        for zone, count in [(None, occupancy.count), *occupancy.zones.items()]:
            self._retain(f"{self._place(camera, zone)}/count", str(count))
            self._retain(f"{self._place(camera, zone)}/occupancy", "ON" if count else "OFF")

    def close(self) -> None:
        with suppress(ValueError, RuntimeError):  # the queue is full, or the broker is away
            self._client.publish(self._status, "offline", 1, True).wait_for_publish(_FAREWELL)
        # Its thread is not joined: it would wait for a stalled broker's answers.
        self._client.disconnect()

    def _place(self, camera: str, zone: str | None = None) -> str:
        topic = f"{self._settings.topic}/cameras/{slug(camera)}"
        return f"{topic}/zones/{slug(zone)}" if zone else topic

    def _retain(self, topic: str, payload: str | bytes) -> None:
        with self._lock:
            if self._retained.get(topic) != payload:
                self._retained[topic] = payload
                if self._client.is_connected():
                    self._client.publish(topic, payload, retain=True)

    def _on_connect(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            return self._log(f"the broker refuses the connection: {reason}")
        self._log("connected")
        with self._lock:  # a broker that restarts may have forgotten them all
            for topic, payload in self._retained.items():
                client.publish(topic, payload, retain=True)

    def _log(self, problem: str) -> None:
        if problem != self._problem:
            self._problem = problem
            log.info("mqtt: %s", problem)

    def _discovery(self, name: str, camera: CameraSettings) -> Iterator[tuple[str, str]]:
        """Each entity's topic and configuration. A camera is one device."""
        place = self._place(name)
        shared = {
            "device": {"identifiers": [slug(place)], "name": name, "manufacturer": "Passerby"},
            "origin": {"name": "Passerby", "sw_version": version("passerby")},
            "availability": [{"topic": self._status}, {"topic": f"{place}/status"}],
            "availability_mode": "all",
        }

        def entity(component: str, title: str, topic: str, **own: str) -> tuple[str, str]:
            own["image_topic" if component == "image" else "state_topic"] = topic
            config = {"name": title, "unique_id": slug(topic), **own, **shared}
            prefix = self._settings.discovery_prefix
            return f"{prefix}/{component}/{slug(topic)}/config", json.dumps(config)

        yield entity("image", "Snapshot", f"{place}/snapshot", content_type="image/jpeg")
        for zone in None, *camera.zones:
            for component, state, own in (
                ("binary_sensor", "occupancy", {"device_class": "occupancy"}),
                ("sensor", "count", {"state_class": "measurement"}),
            ):
                title = f"{zone} {state}" if zone else state.title()
                yield entity(component, title, f"{self._place(name, zone)}/{state}", **own)
