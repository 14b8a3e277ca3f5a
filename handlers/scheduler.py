"""On one machine: run a step for each run that is due, and now and then sweep and tidy up."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from handlers.metrics import Metrics
from pipeline.errors import Blocked, Unavailable
from pipeline.orchestrator.step import step
from pipeline.orchestrator.sweep import sweep
from pipeline.ports.store import RunKey
from pipeline.services import Services

log = logging.getLogger(__name__)

FIRST_SWEEP_LOOKS_BACK = 86_400
TIDY_SECONDS = 3600
GLANCES = 4  # At once.
CLOCK_SLACK = 120  # Between this machine and GitHub.


class Workers:
    def __init__(
        self,
        services: Services,
        count: int,
        step_seconds: float,
        sweep_seconds: float,
        tidy: Callable[[float], Awaitable[None]],
    ) -> None:
        self._services, self._clock = services, services.clock
        self._count, self._step_seconds, self._sweep_seconds = count, step_seconds, sweep_seconds
        self.busy: dict[RunKey, asyncio.Task[None]] = {}
        self._glancing: set[RunKey] = set()
        self._glanced: dict[
            RunKey, int
        ] = {}  # The count of signals at a waiting run's last glance.
        self.hurry, self.sweep_now = asyncio.Event(), asyncio.Event()
        self.next_sweep = 0.0
        self._tidy, self.metrics = tidy, Metrics(services.store, services.clock)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._keep_sweeping())
            group.create_task(self._keep_tidying())
            while True:
                for key in await self._services.store.due(self._clock.now()):
                    if key not in self.busy and (seconds := await self._time_for(key)) is not None:
                        self.busy[key] = group.create_task(self._step(key, seconds))
                await self._wait(self.hurry, self._clock.now() + 1)

    async def _time_for(self, key: RunKey) -> float | None:
        """While every worker is taken, a run with news gets a step with no time for work: it obeys, and shows."""
        if len(self.busy) - len(self._glancing) < self._count:
            self._glanced.pop(key, None)
            return self._step_seconds
        if len(self._glancing) >= GLANCES:
            return None
        if (signals := await self._services.store.signals(key)) == self._glanced.get(key):
            return None
        self._glanced[key] = signals
        self._glancing.add(key)
        return 0

    async def _step(self, key: RunKey, seconds: float) -> None:
        try:
            with self.metrics.steps.time(), self.metrics.busy.track_inprogress():
                await step(self._services, key, seconds)
            self.hurry.set()
        except Exception:  # Its lease runs out, and it is tried again.
            self.metrics.failures.inc()
            log.exception("The step for %s failed", key)
        finally:
            del self.busy[key]
            self._glancing.discard(key)

    async def _keep_sweeping(self) -> None:
        since = self._clock.now() - FIRST_SWEEP_LOOKS_BACK
        while True:
            began, self.next_sweep = self._clock.now(), 0
            try:
                refusals = await sweep(
                    self._services.host, self._services.store, self._clock, since - CLOCK_SLACK
                )
                self.metrics.refusals.set(refusals)
                since = began
                self.metrics.swept.set(began)
            except (Unavailable, Blocked) as error:
                log.warning("The sweep is put off: %s", error)
            except Exception:
                log.exception("The sweep failed")
            self.hurry.set()
            self.next_sweep = self._clock.now() + self._sweep_seconds
            await self._wait(self.sweep_now, self.next_sweep)

    async def _keep_tidying(self) -> None:
        while True:
            try:
                await self._tidy(self._clock.now())
            except Exception:
                log.exception("Tidying up failed")
            await asyncio.sleep(TIDY_SECONDS)

    async def _wait(self, event: asyncio.Event, until: float) -> None:
        waits = [
            asyncio.create_task(event.wait()),
            asyncio.create_task(self._clock.sleep_until(until)),
        ]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
        event.clear()
