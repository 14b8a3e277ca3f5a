"""One bounded step of one run: claim, look, absorb, decide, act, record, save, show, release."""

import asyncio
import logging
from contextlib import suppress

from guardrails.secrets import redact
from pipeline.actions import (
    Began,
    Crashed,
    Delayed,
    Dequeued,
    End,
    GitHubRefused,
    GitHubUnavailable,
    Outcome,
    Posted,
    Queued,
    Reply,
    Serve,
    ServeFailed,
    Shown,
    Sleep,
    Vanished,
    Work,
)
from pipeline.background import stop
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
from pipeline.messages import notices, stops
from pipeline.messages.sticky import sticky
from pipeline.orchestrator import audit, logs
from pipeline.orchestrator.chat_notifications import tell
from pipeline.ports.clock import Deadline
from pipeline.ports.store import AuditEntry, Claim, RunKey, Signal
from pipeline.rules.absorb import absorb, overtakes
from pipeline.rules.decide import decide
from pipeline.rules.record import record
from pipeline.run import Handoff, Post, Run, State
from pipeline.run.backoff import wait_after
from pipeline.services import Services
from pipeline.snapshot import Snapshot
from pipeline.stages.context import Context
from pipeline.stages.dispatch import perform

log = logging.getLogger(__name__)

ATTEMPTS = 6  # Claims in a row that may die without a word.
LASTING_REFUSAL_SECONDS = 30
NOTABLE_QUEUE_SECONDS = 30  # A shorter wait is not worth a write.
HOUR = 3600
DAY = 24 * HOUR
_KEPT_DYING = End(State.NEEDS_HUMAN, stops.failed("The worker died or timed out each time."))


async def step(services: Services, key: RunKey, seconds: float) -> None:
    """Advance the run for at most `seconds`, if it is due and no other step holds it."""
    now = services.clock.now()
    claim = await services.store.claim(key, now, now + services.lease_seconds)
    if not claim:
        return
    with logs.about(claim.address):
        try:
            await _Step(services, claim, Deadline(services.clock, now + seconds)).run_under_lease()
        except LeaseLost:
            log.warning("%s was claimed by another step", claim.address)
            # What this step last showed may have covered its successor's, so have it shown again.
            await services.store.signal(Signal(claim.address), services.clock.now())


class _Step:
    snapshot: Snapshot

    def __init__(self, services: Services, claim: Claim, deadline: Deadline) -> None:
        self.services = services
        self.claim = claim
        self.deadline = deadline
        # A check-in has no time for work: it only obeys commands, and shows.
        self.is_check_in = not deadline.allows(services.timeouts.short)
        self.store = services.store
        self.now = services.clock.now
        self.lease = claim.lease
        self.pr = services.host.pull_request(claim.address)
        self.meter = Meter(services.model, services.store, claim.lease, services.clock, claim.spent)
        self.run = claim.run
        self.signals_seen = claim.signals
        self.dollars_audited = claim.spent
        self.writing = asyncio.Lock()  # The watcher and the action both save and show.

    async def run_under_lease(self) -> None:
        work = asyncio.create_task(self._work())
        heartbeat = asyncio.create_task(self._keep_lease())
        try:
            done, _ = await asyncio.wait([work, heartbeat], return_when=asyncio.FIRST_COMPLETED)
            due_at = done.pop().result()
        except (
            asyncio.CancelledError
        ):  # A graceful stop: the next step need not wait out the lease.
            await stop(work)
            await self.store.release(self.lease, self.signals_seen, self.now())
            raise
        finally:
            await stop(work)
            await self.services.background.stop(self.lease)
            await stop(heartbeat)
        await self.store.release(self.lease, self.signals_seen, due_at)

    async def _keep_lease(self) -> float | None:
        while True:
            await asyncio.sleep(self.services.lease_seconds / 4)
            await self._renew_lease()

    async def _renew_lease(self) -> None:
        await self.store.renew(self.lease, self.now() + self.services.lease_seconds)

    async def _work(self) -> float | None:
        """Advance the run, and return when it is next due. Handle a look or a show that fails."""
        # No signal cuts this wait short, or each sweep would.
        if self.now() < self.run.backoff.limited_until:
            return self.run.backoff.limited_until
        try:
            return await self._advance()
        except OutOfTime:
            return self.now()
        except Gone as error:
            log.warning("%s is out of reach. %s", self.claim.address, error)
            await self._record(Vanished())
            return None
        except Blocked as error:
            return await self._wait_out_refusal(error)
        except (Unavailable, UserError) as error:
            return await self._wait_out_outage(error)
        except Exception as error:
            if isinstance(error, LeaseLost) or self.claim.attempts <= ATTEMPTS:
                raise
            # The look itself keeps failing, so only the operator's commands can show this.
            log.exception("%s keeps failing", self.claim.address)
            if self.run.working:
                await self._record(End(State.NEEDS_HUMAN, stops.failed(_describe(error))))
            return self.now() + HOUR

    async def _advance(self) -> float | None:
        if self.claim.waited >= NOTABLE_QUEUE_SECONDS:
            await self._record(Dequeued(self.claim.waited))
        await self._look()
        if self.claim.attempts > ATTEMPTS and self.run.working:
            await self._record(_KEPT_DYING)
        while True:
            action = decide(self.run, self.snapshot, self.now())
            match action:
                case Sleep():
                    return await self._sleep(action)
                case End():
                    await self._record(action)
                case Reply():
                    await self._reply(action)
                case Work() if not self.deadline.allows(self.services.timeouts.short):
                    if self.is_check_in:
                        await self._record(Queued())
                    await self._show()
                    return self.now()
                case Serve():
                    await self._serve(action)
                    await self._look()
                case Work():
                    await self._do(action)
                    await self._look()

    async def _look(self) -> None:
        signals = await self.store.signals(self.lease.key)  # First: a later one must wake it again.
        stored = await self.store.requests(self.lease.key)
        unhandled = [request for request in stored if request.id not in self.run.orders.handled]
        snapshot = await self.pr.look(unhandled)
        pusher = ""
        if audit.has_foreign_push(self.run, snapshot):
            pusher = await self.pr.pusher(snapshot)
        self.snapshot = snapshot
        after = absorb(self.run, self.snapshot, self.now())
        await self._save(after, audit.of_look(self.run, after, self.snapshot, self.now(), pusher))
        self.signals_seen = signals

    async def _sleep(self, action: Sleep) -> float | None:
        """Show where the run stands, and return when it is next due."""
        await self._record(action)
        await self._show()
        told, retry_at = await tell(self.services.chat, self.claim.address, self.run, self.now())
        await self._record(Shown(told))
        timers = [timer for timer in (action.until, retry_at) if timer]
        return min(timers, default=None)

    async def _do(self, action: Work) -> None:
        await self._record(Began(action.stage))
        if action.is_long:
            outcome = await self._act_while_watching(action)
        else:
            outcome = await self._act(action)
        if outcome:
            await self._record(outcome)

    async def _serve(self, action: Serve) -> None:
        """Serve a side request while the build has nothing to do."""
        if self.claim.attempts > ATTEMPTS:
            outcome: Outcome | None = _KEPT_DYING
        else:
            outcome = await self._act_while_watching(action)
        if outcome:
            await self._record(_ending_nothing(action, outcome))

    async def _serve_alongside(self) -> None:
        """Serve side requests during a long action. What is cut short resumes after that."""
        with suppress(OutOfTime, Unavailable):
            while True:
                while not self.run.side_requests:
                    await asyncio.sleep(self.services.poll_seconds)
                action = Serve(self.run.side_requests[0])
                await self.services.clock.sleep_until(action.request.not_before)
                outcome = await self._act(action)
                if isinstance(outcome, Delayed) or _is_being_stopped():
                    return
                await self._record(_ending_nothing(action, outcome))
                await self.store.signal(
                    Signal(self.claim.address), self.now()
                )  # To post the reply.

    async def _act(self, action: Work) -> Outcome:
        """Run the action's stage, and turn its errors into outcomes."""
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
            # Other runs' reservations may be all that is in the way, and they last only a call.
            until_midnight = DAY - self.now() % DAY
            wait = min(until_midnight, 10 * 2 ** min(self.run.backoff.outages, 9))
            return Delayed("the daily cap on spending is reached", wait, stops_clock=True)
        except RunCapReached:
            return End(State.NEEDS_HUMAN, stops.out_of_dollars(self.run.cap(limits)))
        except (Blocked, UserError) as error:
            return End(State.NEEDS_HUMAN, stops.blocked(redact(str(error))))
        except (OutOfTime, LeaseLost, Gone):
            raise
        except Exception as error:
            log.exception("%s failed in %s", self.claim.address, type(action).__name__)
            return Crashed(_describe(error))

    async def _act_while_watching(self, action: Work) -> Outcome | None:
        """Act, and look again on each signal. Return None if a command or a new base stops it."""
        began = self.run
        await self._show()
        task = asyncio.create_task(self._act(action))
        alongside = (
            None if isinstance(action, Serve) else asyncio.create_task(self._serve_alongside())
        )
        try:
            while not await _finishes(task, self.services.poll_seconds):
                if await self.store.signals(self.lease.key) == self.signals_seen:
                    continue
                try:
                    await self._look()
                    if overtakes(began, self.run):
                        return None
                    await self._reply(Reply(self.run.outbox.posts))
                    if (
                        isinstance(action, Serve)
                        and decide(self.run, self.snapshot, self.now()) != action
                    ):
                        return None  # The build has work again, and this goes on beside it.
                except Unavailable:  # The action may well not need GitHub.
                    await _finishes(task, 5)
            return task.result()
        finally:
            await stop(task)
            if alongside:
                await stop(alongside)

    async def _reply(self, action: Reply) -> None:
        await self._show()  # A notice may point at the label or the sticky comment.
        for post in action.posts:
            await self._renew_lease()
            await self.pr.post(self.snapshot, post)
            await self._record(Posted(frozenset([post.id])))

    async def _report(self, outcome: Outcome) -> None:
        await self._record(outcome)
        with suppress(Unavailable):
            await self._show()

    async def _wait_out_outage(self, error: Unavailable | UserError) -> float:
        """GitHub itself is out of reach, so nothing can be shown. Return when to try again."""
        log.warning("%s must wait: %s", self.claim.address, error)
        wait = wait_after(self.run.backoff.outages)
        retry_after = error.retry_after if isinstance(error, Unavailable) else 0
        await self._record(GitHubUnavailable(str(error), retry_after))
        return max(self.now() + wait, self.run.backoff.limited_until)

    async def _wait_out_refusal(self, error: Blocked) -> float:
        """GitHub will not let the run look or show. Return when to try again."""
        log.warning("GitHub refuses this run: %s", error)
        since = self.run.backoff.refused_at
        if since and self.now() - since >= LASTING_REFUSAL_SECONDS:
            # Neither of these two labels can be believed of a run that cannot look.
            in_doubt = self.run.state in (State.BUILDING, State.READY)
            label = State.NEEDS_HUMAN.label if in_doubt else None
            notice = Post(f"refused-{since:.0f}", notices.refused(self.run, str(error)))
            with suppress(Unavailable, Blocked, Gone):
                await self.pr.warn(label, notice)
        await self._record(GitHubRefused(str(error)))
        return self.run.backoff.limited_until

    async def _record(self, outcome: Outcome) -> None:
        after = record(self.run, outcome, self.now())
        cost = self.meter.spent - self.dollars_audited
        entries = audit.of_outcome(self.run, after, outcome, self.now(), self.meter.model, cost)
        self.dollars_audited += sum(entry.cost for entry in entries)
        await self._save(after, entries)

    async def _save(self, run: Run, entries: tuple[AuditEntry, ...]) -> None:
        if run == self.run and not entries:
            return
        self.run = run
        async with self.writing:
            await self.store.save(self.lease, self.run, self.now(), entries)
        logs.audited(entries)

    async def _unpushed_patch(self) -> bytes:
        """The change that a run which has stopped for a person offers them."""
        candidate = self.run.work.candidate
        if not candidate or self.run.state is not State.NEEDS_HUMAN:
            return b""
        return await self.store.get(self.lease.key, candidate.patch) or b""

    async def _show(self) -> None:
        async with self.writing:
            patch = await self._unpushed_patch()
            await self._renew_lease()  # GitHub cannot check the epoch, so check it just before.
            page = self.services.page_of(self.lease.key)
            body = sticky(self.run, self.meter.spent, self.snapshot, patch, page)
            await self.pr.show(self.snapshot, self.run.state.label, body)


def _ending_nothing(action: Serve, outcome: Outcome) -> Outcome:
    """Keep a side request's failure to that request, so that it does not end the run."""
    match outcome:
        case Crashed(error):
            return ServeFailed(action.request.id, error, may_pass=True)
        case End(handoff=Handoff(text=reason)):
            return ServeFailed(action.request.id, reason, may_pass=False)
    return outcome


def _is_being_stopped() -> bool:
    """An error in a cancelled action's clean-up looks like a failure of the action."""
    task = asyncio.current_task()
    return bool(task and task.cancelling())


def _describe(error: Exception) -> str:
    return redact(f"{type(error).__name__}: {error}")


async def _finishes(task: asyncio.Task[Outcome], seconds: float) -> bool:
    done, _ = await asyncio.wait([task], timeout=seconds)
    return bool(done)
