"""What one machine tells Prometheus, on a port of its own and never beside the public webhook."""

from collections import Counter as Tally

from aiohttp import web
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
)

from pipeline.ports.clock import Clock
from pipeline.ports.store import Store
from pipeline.run import State


class Metrics:
    def __init__(self, store: Store, clock: Clock) -> None:
        here = CollectorRegistry()
        self._registry = here
        self._store = store
        self._clock = clock
        self.requests = Counter(
            "frankie_requests", "Deliveries and slash commands.", ["path", "status"], registry=here
        )
        self.steps = Histogram(
            "frankie_step_seconds",
            "How long steps take.",
            buckets=(0.5, 2, 10, 60, 300, 1800),
            registry=here,
        )
        self.failures = Counter(
            "frankie_step_failures", "Steps that ended in an unforeseen error.", registry=here
        )
        self.busy = Gauge("frankie_workers_busy", "Steps under way.", registry=here)
        self.swept = Gauge(
            "frankie_last_sweep_timestamp_seconds", "When a sweep last succeeded.", registry=here
        )
        self.refusals = Gauge(
            "frankie_refusals", "Installations and repositories that refuse the App.", registry=here
        )
        self._runs = Gauge("frankie_runs", "Runs on open pull requests.", ["state"], registry=here)
        self._waiting = Gauge(
            "frankie_runs_waiting", "Runs that are due, and that no worker has.", registry=here
        )
        self._spent = Gauge(
            "frankie_spent_dollars", "Model spending of all stored runs.", registry=here
        )

    def application(self) -> web.Application:
        application = web.Application()
        application.router.add_get("/metrics", self._scrape)
        return application

    async def _scrape(self, request: web.Request) -> web.Response:
        rows = await self._store.rows()
        states = Tally(row.state for row in rows if not row.closed)
        for state in State:
            self._runs.labels(state.name.lower()).set(states[state])
        self._spent.set(sum(row.spent for row in rows))
        self._waiting.set(len(await self._store.due(self._clock.now())))
        return web.Response(
            body=generate_latest(self._registry), headers={"content-type": CONTENT_TYPE_LATEST}
        )
