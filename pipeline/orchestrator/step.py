"""One bounded step of one run: claim, look, absorb, decide, act, record, save, show, and sleep or stay due."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace

from guardrails.secrets import redact
from pipeline.actions import Began, Crashed, Delayed, End, Outcome, Posted, Reply, Sleep, Work
from pipeline.engine.meter import Meter
from pipeline.errors import (
    Blocked,
    DailyCapReached,
    Gone,
    LeaseLost,
    OutOfTime,
    RunCapReached,
    Unavailable,
    UserError,
)
from pipeline.messages import stops
from pipeline.messages.sticky import sticky
from pipeline.orchestrator import audit, logs
from pipeline.orchestrator.chat_notifications import tell
from pipeline.orchestrator.refusals import refused
from pipeline.ports.clock import Deadline
from pipeline.ports.store import AuditEntry, Claim, RunKey, Signal
from pipeline.rules.absorb import absorb, overtakes
from pipeline.rules.decide import decide
from pipeline.rules.record import backoff, record
from pipeline.run import Run, State
from pipeline.services import Services
from pipeline.snapshot import Snapshot
from pipeline.stages import perform
from pipeline.stages.context import Context

log = logging.getLogger(__name__)

ATTEMPTS = 6  # Claims in a row that may die without a word.
DAY = 86_400


async def step(services: Services, key: RunKey, seconds: float) -> None:
    now = services.clock.now()
    if claim := await services.store.claim(key, now, now + services.lease_seconds):
        with logs.about(claim.address):
            try:
                await _Step(
                    services, claim, Deadline(services.clock, now + seconds)
                ).run_under_lease()
            except LeaseLost:
                log.warning("%s was claimed by another worker", claim.address)
                # What this worker last showed may have covered its successor's, so have the run looked at again.
                await services.store.signal(Signal(claim.address), services.clock.now())


class _Step:
    snapshot: Snapshot

    def __init__(self, services: Services, claim: Claim, deadline: Deadline) -> None:
        self.services, self.claim, self.deadline = services, claim, deadline
        self.store, self.now, self.lease = services.store, services.clock.now, claim.lease
        self.pr = services.host.pull_request(claim.address)
        self.meter = Meter(services.model, services.store, claim.lease, services.clock, claim.spent)
        self.run, self.seen, self.audited = claim.run, claim.signals, claim.spent
        self.writing = asyncio.Lock()  # The watcher and the action both save and show.

    async def run_under_lease(self) -> None:
        work, heartbeat = asyncio.create_task(self._work()), asyncio.create_task(self._renew())
        try:
            done, _ = await asyncio.wait([work, heartbeat], return_when=asyncio.FIRST_COMPLETED)
            due_at = done.pop().result()
        except (
            asyncio.CancelledError
        ):  # A graceful stop: the next worker need not wait out the lease.
            await _stop(work)
            await self.store.release(self.lease, self.seen, self.now())
            raise
        finally:
            await _stop(work)
            await _stop(heartbeat)
        await self.store.release(self.lease, self.seen, due_at)

    async def _renew(self) -> float | None:
        while True:
            await asyncio.sleep(self.services.lease_seconds / 4)
            await self.store.renew(self.lease, self.now() + self.services.lease_seconds)

    async def _work(self) -> float | None:
        """Return when the run is next due."""
        if self.now() < self.run.limited_until:
            return self.run.limited_until
        try:
            return await self._advance()
        except OutOfTime:
            return self.now()
        except Gone as error:
            log.warning("%s is out of reach. %s", self.claim.address, error)
            await self._save(replace(self.run, closed=True, mark=""))
            return None
        except Blocked as error:
            await self._save(await refused(self.pr, self.run, error, self.now()))
            return self.run.limited_until
        except (
            Unavailable,
            UserError,
        ) as error:  # GitHub itself is out of reach, so nothing can be shown.
            log.warning("%s must wait: %s", self.claim.address, error)
            outages, awaiting = self.run.outages, stops.awaited_end_of(str(error))
            until = self.now() + (error.retry_after if isinstance(error, Unavailable) else 0)
            await self._save(
                replace(self.run, outages=outages + 1, awaiting=awaiting, limited_until=until)
            )
            return max(self.now() + backoff(outages), until)
        except Exception as error:
            if isinstance(error, LeaseLost) or self.claim.attempts <= ATTEMPTS:
                raise
            # The look itself keeps failing, so only the operator's commands can show this until it is mended.
            log.exception("%s keeps failing", self.claim.address)
            if self.run.working:
                await self._record(End(State.NEEDS_HUMAN, stops.failed(_describe(error))))
            return self.now() + DAY / 24

    async def _advance(self) -> float | None:
        await self._look()
        if self.claim.attempts > ATTEMPTS and self.run.working:
            await self._record(
                End(State.NEEDS_HUMAN, stops.failed("The worker died or timed out each time."))
            )
        while True:
            match action := decide(self.run, self.snapshot, self.now()):
                case Sleep():
                    await self._record(action)
                    await self._show()
                    run, retry_at = await tell(
                        self.services.chat, self.claim.address, self.run, self.now()
                    )
                    await self._save(replace(run, refused_at=0))
                    return min(filter(None, (action.until, retry_at)), default=None)
                case End():
                    await self._record(action)
                case Reply():
                    await self._reply(action)
                case Work() if not self.deadline.allows(self.services.timeouts.short):
                    await self._show()
                    return self.now()
                case Work():
                    await self._record(Began(action.stage))
                    if outcome := await (
                        self._watch(action) if action.is_long else self._act(action)
                    ):
                        await self._record(outcome)
                    await self._look()

    async def _look(self) -> None:
        signals = await self.store.signals(
            self.lease.key
        )  # Read first: a later signal must wake the run again.
        stored = [
            request
            for request in await self.store.requests(self.lease.key)
            if request.id not in self.run.handled
        ]
        self.snapshot = await self.pr.look(stored)
        before, after = self.run, absorb(self.run, self.snapshot, self.now())
        await self._save(after, audit.of_look(before, after, self.snapshot, self.now()))
        self.seen = signals

    async def _act(self, action: Work) -> Outcome:
        limits = self.snapshot.limits
        self.meter.caps = (self.run.cap(limits), limits.daily_dollars)
        context = Context(
            self.run,
            self.snapshot,
            self.claim,
            self.pr,
            self.services,
            self.meter,
            self.deadline,
            self._report,
        )
        try:
            return await perform(action, context)
        except Unavailable as error:
            return Delayed(str(error), error.retry_after)
        except DailyCapReached:
            return Delayed(
                "the daily cap on spending is reached", DAY - self.now() % DAY, stops_clock=True
            )
        except RunCapReached:
            return End(State.NEEDS_HUMAN, stops.out_of_dollars(self.run.cap(limits)))
        except (Blocked, UserError) as error:
            return End(State.NEEDS_HUMAN, stops.blocked(redact(str(error))))
        except (OutOfTime, LeaseLost, Gone):
            raise
        except Exception as error:
            log.exception("%s failed in %s", self.claim.address, type(action).__name__)
            return Crashed(_describe(error))

    async def _watch(self, action: Work) -> Outcome | None:
        """Act while listening for signals. Answer None if a command or a new base overtakes the action."""
        began = self.run
        await self._show()
        task = asyncio.create_task(self._act(action))
        try:
            while not (await asyncio.wait([task], timeout=self.services.poll_seconds))[0]:
                if await self.store.signals(self.lease.key) == self.seen:
                    continue
                try:
                    await self._look()
                    if overtakes(began, self.run):
                        return None
                    await self._reply(Reply(self.run.outbox))
                except Unavailable:  # The action may well not need GitHub.
                    await asyncio.wait([task], timeout=5)
            return task.result()
        finally:
            await _stop(task)

    async def _reply(self, action: Reply) -> None:
        await self._show()  # A notice may point at the label or the sticky comment.
        for post in action.posts:
            await self.store.renew(self.lease, self.now() + self.services.lease_seconds)
            await self.pr.post(self.snapshot, post)
            await self._record(Posted(frozenset([post.id])))

    async def _report(self, outcome: Outcome) -> None:
        await self._record(outcome)
        with suppress(Unavailable):
            await self._show()

    async def _record(self, outcome: Outcome) -> None:
        before, after = self.run, record(self.run, outcome, self.now())
        entries = audit.of_outcome(
            before, after, outcome, self.now(), self.meter.model, self.meter.spent - self.audited
        )
        self.audited += sum(entry.cost for entry in entries)
        await self._save(after, entries)

    async def _save(self, run: Run, entries: tuple[AuditEntry, ...] = ()) -> None:
        if run != self.run or entries:
            self.run = run
            async with self.writing:
                await self.store.save(self.lease, self.run, self.now(), entries)
            logs.audited(entries)

    async def _show(self) -> None:
        async with self.writing:
            # GitHub cannot check the epoch, so check it as late as possible.
            await self.store.renew(self.lease, self.now() + self.services.lease_seconds)
            body = sticky(self.run, self.meter.spent, self.snapshot)
            await self.pr.show(self.snapshot, self.run.state.label, body)


def _describe(error: Exception) -> str:
    return redact(f"{type(error).__name__}: {error}")


async def _stop(task: asyncio.Task[object]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
