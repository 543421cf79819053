"""Logs as JSON lines, and Prometheus metrics made from a service's status."""

import json
import logging
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from zoey.errors import OptionError


def start_logging(service: str) -> None:
    class JsonLines(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            line = {"time": time, "level": record.levelname.lower(), "service": service, "message": record.getMessage()}
            return json.dumps(line | ({"traceback": self.formatException(record.exc_info)} if record.exc_info else {}))

    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("zoey").setLevel(logging.INFO)


class Metrics(Collector):
    """Every number in the status is a gauge, such as `zoey_trainer_tokens_seen`."""

    def __init__(self, service: str, report: Callable[[], tuple[Any, dict[str, str]]]) -> None:
        self._service, self._prefix, self._report = service, f"zoey_{service}", report
        self._registry = prometheus.CollectorRegistry()
        self._registry.register(self)
        prometheus.ProcessCollector(registry=self._registry)
        buckets = (0.001, 0.004, 0.016, 0.064, 0.25, 1, 4, 16)
        name = f"{self._prefix}_call_seconds"
        self._calls = prometheus.Histogram(name, "gRPC calls", ["call"], registry=self._registry, buckets=buckets)

    def serve(self, host: str, port: int) -> None:
        try:
            prometheus.start_http_server(port, host, self._registry)
        except OSError as error:
            raise OptionError(
                f"cannot serve metrics on port {port} ({error.strerror}); change --metrics-port"
            ) from None

    def on_call(self, name: str, seconds: float) -> None:
        self._calls.labels(name).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        status, faults = self._report()
        faulty = GaugeMetricFamily("zoey_fault", "1 while this is among the faults in Status", labels=["of", "fault"])
        for name, cause in faults.items():
            faulty.add_metric([self._service, name], bool(cause))
        yield faulty
        refused = CounterMetricFamily(f"{self._prefix}_refused", "Refused messages and calls", labels=["cause"])
        for cause, count in status.refused.items():
            refused.add_metric([cause], count)
        yield refused
        yield from _gauges(self._prefix, status)


def _gauges(prefix: str, message: Any) -> Iterator[Metric]:
    for field in message.DESCRIPTOR.fields:
        name, value = f"{prefix}_{field.name}", getattr(message, field.name)
        if field.has_presence and not message.HasField(field.name):
            continue
        if isinstance(value, int | float):
            yield GaugeMetricFamily(name, f"{field.name} in Status", value)
        elif field.name == "state":
            state = GaugeMetricFamily(name, "1 for the state in Status", labels=["state"])
            state.add_metric([value], 1)
            yield state
        elif field.name == "sources":
            for source in value:
                yield from _gauges(f"{prefix}_{source.kind}", source)
        elif hasattr(value, "DESCRIPTOR"):
            yield from _gauges(name, value)
