"""Cancel a run as its operator."""

import os
import uuid
from enum import StrEnum

from guardrails.trust import Actor
from handlers.runs.catalog import Group, Listing
from pipeline.ports.clock import Clock
from pipeline.ports.store import Signal
from pipeline.run import State
from pipeline.snapshot import Request
from pipeline.text.commands import Command, Verb

POLL_SECONDS = 0.25


class CancelResult(StrEnum):
    CANCELLED = "cancelled"
    PENDING = "pending"
    NOT_RUNNING = "not running"


async def cancel(listing: Listing, clock: Clock, patience: float) -> CancelResult:
    """Store a request, and wait for the run's own worker to obey it: only that writes to a run."""
    is_at_rest = listing.group in (Group.CLOSED, Group.CANCELLED, Group.IDLE)
    if is_at_rest and listing.row.due_at is None:
        return CancelResult.NOT_RUNNING

    user = os.environ.get("USER") or f"user {os.getuid()}"
    operator = Actor(f"{user} (operator)", can_write=True)  # Not to be taken for a GitHub login.
    request = Request(f"terminal:{uuid.uuid4()}", operator, Command(Verb.CANCEL), clock.now())
    await listing.store.signal(Signal(listing.row.address, request=request), clock.now())

    deadline = clock.now() + patience
    while True:
        run = await listing.store.run(listing.key)
        if run and request.id in run.orders.handled:
            break
        if clock.now() >= deadline:
            return CancelResult.PENDING
        await clock.sleep_until(clock.now() + POLL_SECONDS)
    return CancelResult.CANCELLED if run.state is State.CANCELLED else CancelResult.NOT_RUNNING
