"""On one machine: run a step for each run that is due, and now and then sweep and tidy up."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from handlers.metrics import Metrics
from pipeline.errors import Blocked, Unavailable
from pipeline.orchestrator.fair_share import in_fair_order
from pipeline.orchestrator.step import step
from pipeline.orchestrator.sweep import sweep_since_last
from pipeline.ports.store import RunKey
from pipeline.services import Services

log = logging.getLogger(__name__)

TIDY_SECONDS = 3600
CHECK_INS = 4  # At once.


class Scheduler:
    """Runs at most `slots` steps at once.

    While all are taken, a queued run that has news gets a check-in: a step with no time for work,
    in which it obeys commands and shows that it is queued.
    """

    def __init__(
        self,
        services: Services,
        slots: int,
        step_seconds: float,
        sweep_seconds: float,
        tidy: Callable[[float], Awaitable[None]],
    ) -> None:
        self._services = services
        self._clock = services.clock
        self._slots = slots
        self._step_seconds = step_seconds
        self._sweep_seconds = sweep_seconds
        self._tidy = tidy
        self._checking_in: set[RunKey] = set()
        self._signals_at_check_in: dict[RunKey, int] = {}
        self.busy: dict[RunKey, asyncio.Task[None]] = {}
        self.hurry = asyncio.Event()
        self.sweep_now = asyncio.Event()
        self.next_sweep = 0.0
        self.metrics = Metrics(services.store, services.clock)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._keep_sweeping())
            group.create_task(self._keep_tidying())
            while True:
                await self._start_due(group)
                await self._wait(self.hurry, self._clock.now() + 1)

    async def _start_due(self, group: asyncio.TaskGroup) -> None:
        checking_in = set(self._checking_in)  # One may end while the store is read.
        due = await self._services.store.due(self._clock.now())
        waiting = [key for key in due if key not in self.busy and key not in checking_in]
        free = self._slots - len(self._in_slots())
        for key in in_fair_order([*waiting, *checking_in], running=self._in_slots()):
            if key in checking_in:
                free -= 1  # It is back in a moment, and must not lose its turn.
            elif free > 0:
                free -= 1
                self._signals_at_check_in.pop(key, None)
                self.busy[key] = group.create_task(self._step(key, self._step_seconds))
            elif await self._needs_check_in(key):
                self._checking_in.add(key)
                self.busy[key] = group.create_task(self._step(key, seconds=0))

    def _in_slots(self) -> set[RunKey]:
        return self.busy.keys() - self._checking_in

    async def _needs_check_in(self, key: RunKey) -> bool:
        if len(self._checking_in) >= CHECK_INS:
            return False
        signals = await self._services.store.signals(key)
        has_news = signals != self._signals_at_check_in.get(key)
        self._signals_at_check_in[key] = signals
        return has_news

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
            self._checking_in.discard(key)

    async def _keep_sweeping(self) -> None:
        while True:
            self.next_sweep = 0
            await self._sweep()
            self.hurry.set()
            self.next_sweep = self._clock.now() + self._sweep_seconds
            await self._wait(self.sweep_now, self.next_sweep)

    async def _sweep(self) -> None:
        services = self._services
        began = self._clock.now()
        try:
            refusals = await sweep_since_last(services.host, services.store, services.clock)
        except (Unavailable, Blocked) as error:
            log.warning("The sweep is put off: %s", error)
        except Exception:
            log.exception("The sweep failed")
        else:
            self.metrics.refusals.set(refusals)
            self.metrics.swept.set(began)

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
