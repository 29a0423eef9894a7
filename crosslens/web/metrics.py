"""Prometheus metrics."""

import time
from collections.abc import Mapping

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crosslens.web.lanes import Lane


class Metrics:
    """Middleware that times each request. Labels hold a route's pattern, never a query or an id."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry, lanes: Mapping[str, Lane]) -> None:
        self._app = app
        self._seconds = Histogram("crosslens_request_seconds", "Time to answer", ["route", "status"], registry=registry)
        waiting = Gauge("crosslens_queue_length", "Requests waiting or at work", ["queue"], registry=registry)
        for name, lane in lanes.items():
            waiting.labels(name).set_function(lambda lane=lane: lane.waiting)  # type: ignore[misc]
        ProcessCollector(registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def measured(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")
                self._seconds.labels(route, message["status"]).observe(time.perf_counter() - start)
            await send(message)

        await self._app(scope, receive, measured)
