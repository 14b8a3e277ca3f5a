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


class Result(StrEnum):
    CANCELLED = "cancelled"
    PENDING = "pending"
    NOT_RUNNING = "not running"


async def cancel(listing: Listing, clock: Clock, patience: float) -> Result:
    """The run's own worker obeys the request, as it would a comment. Nothing else may write to a run."""
    if listing.row.due_at is None and listing.group in (Group.CLOSED, Group.CANCELLED, Group.IDLE):
        return Result.NOT_RUNNING
    store, deadline = listing.source.store, clock.now() + patience
    user = os.environ.get("USER") or f"user {os.getuid()}"
    operator = Actor(f"{user} (operator)", can_write=True)  # Not to be taken for a GitHub login.
    request = Request(f"terminal:{uuid.uuid4()}", operator, Command(Verb.CANCEL), clock.now())
    await store.signal(Signal(listing.row.address, request=request), clock.now())
    while not ((run := await store.run(listing.key)) and request.id in run.orders.handled):
        if clock.now() >= deadline:
            return Result.PENDING
        await clock.sleep_until(clock.now() + POLL_SECONDS)
    return Result.CANCELLED if run.state is State.CANCELLED else Result.NOT_RUNNING
