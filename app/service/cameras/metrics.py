"""The cameras' counts, read when Prometheus asks."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from .site import Site

_OF_EACH_CAMERA = (
    (GaugeMetricFamily, "online", "online", "1 while it is being watched"),
    (CounterMetricFamily, "frames", "frames", "Frames that were looked at"),
    (CounterMetricFamily, "dropped_frames", "dropped", "Due frames that a newer one overtook"),
    (GaugeMetricFamily, "lag_seconds", "lag", "From the latest frame's arrival to its events"),
    (CounterMetricFamily, "reconnections", "reconnections", "Connections after the first try"),
)


class CameraMetrics(Collector):
    def __init__(self, site: Site) -> None:
        self._site = site

    def collect(self) -> Iterator[Metric]:
        states = [station.state() for station in self._site.stations.values()]
        for kind, name, field, about in _OF_EACH_CAMERA:
            family = kind(f"passerby_camera_{name}", about, labels=["camera"])
            for state in states:
                family.add_metric([state.name], getattr(state, field))
            yield family
        dropped = CounterMetricFamily("passerby_dropped_events", "Never delivered", labels=["to"])
        for name, outlet in self._site.outlets.items():
            dropped.add_metric([name], outlet.dropped)
        yield dropped
        about = "Cameras that clients push, beside those of the cameras file"
        yield GaugeMetricFamily("passerby_pushed_cameras", about, len(self._site.guests))
