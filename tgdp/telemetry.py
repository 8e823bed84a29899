"""Logs and metrics. Both may be shipped off the machine, so neither depends on private data."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from tgdp.errors import TgdpError
from tgdp.wire.addresses import Address

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {name: value for name, value in vars(record).items() if name not in _BUILT_IN}
        if record.exc_info:
            fields["error"] = self.formatException(record.exc_info)
        level, event = record.levelname.lower(), record.getMessage()
        if self._as_json:
            return json.dumps({"time": time, "level": level, "event": event, **fields}, default=str)
        # Quoting keeps other people's text to one line, and control codes off the terminal.
        details = "".join(f" {name}={value!r}" for name, value in fields.items())
        return f"{time} {level} {event if event.isprintable() else repr(event)}{details}"


def start_logging(log_format: str, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=log_format == "json"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("tgdp").setLevel(level.upper())
    logging.raiseExceptions = False  # a full disk must not turn each log line into a traceback


def serve_metrics(listen: Address, read: Callable[[], Mapping[str, tuple[str, float]]]) -> None:
    """Serves `read()`, a help text and a value by name, to Prometheus. `*_total` are counters."""
    from prometheus_client import CollectorRegistry, start_http_server
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
    from prometheus_client.registry import Collector

    class Reader(Collector):
        def collect(self) -> Iterator[Any]:
            for name, (meaning, value) in read().items():
                family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                yield family(name, meaning, value=value)

    # Not the default registry: a process's memory and CPU time follow its table.
    registry = CollectorRegistry()
    registry.register(Reader())
    try:
        start_http_server(listen.port, listen.host, registry)
    except OSError as error:
        raise TgdpError(f"cannot serve metrics on {listen}: {error.strerror}") from None
