"""Start a session, or find an earlier one."""

import hashlib
import math
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NoReturn

import msgspec

from app.clock import SystemClock
from app.git.working_copy import WorkingCopy, copy_name
from app.git.working_tree import WorkingTree
from app.home import private_folder
from app.settings import Settings
from app.wiring import at_terminal
from handlers.agent.session import SAVED, Saved, Session
from pipeline.engine.job import Engine, Watcher
from pipeline.engine.library import Library
from pipeline.engine.meter import Meter
from pipeline.engine.search_path import missing
from pipeline.engine.tools import remote
from pipeline.errors import UserError
from pipeline.ports.clock import Deadline
from pipeline.ports.store import Address, Claim, RunKey, Signal, Store


class _NoPullRequests:
    def pull_request(self, address: Address) -> NoReturn:
        raise LookupError(address)

    def survey(self, since: float, now: float) -> NoReturn:
        raise LookupError("The agent alone has nothing to sweep.")


def checked_library(settings: Settings, root: Path) -> Library:
    """The person's own files are trusted, committed or not."""
    (library := Library(WorkingTree(root), settings.library)).check()
    return library


@asynccontextmanager
async def opened(
    settings: Settings, root: Path, recipe: str | None, resume: str | None, watcher: Watcher
) -> AsyncIterator[Session]:
    library, clock, repo = checked_library(settings, root), SystemClock(), f"local/{root.name}"
    if recipe and recipe not in library.recipe_names:
        raise UserError(missing("recipe", recipe, library.recipe_names))
    place = int(hashlib.sha256(bytes(root)).hexdigest()[:8], 16)
    async with at_terminal(settings, _NoPullRequests(), clock, settings.agent_file) as services:
        store = services.store
        key, saved = (
            await _earlier(store, place, resume) if resume else _fresh(place, recipe or "coding")
        )
        if recipe and recipe != saved.recipe:
            raise UserError(f"That run follows the recipe {saved.recipe}, and cannot change it.")
        claim = await _claim(store, Address(key, 0, repo), clock.now())
        meter = Meter(services.model, store, claim.lease, clock, claim.spent)
        meter.caps = (settings.limits.dollars, settings.limits.daily_dollars)
        models, deadline = services.models_for(repo), Deadline(clock, math.inf)
        engine = Engine(
            store, claim.lease, meter, deadline, library, models, services.timeouts, watcher
        )
        copy = WorkingCopy(
            private_folder(settings.home / "agent") / copy_name(place), root, settings.home
        )
        async with services.tool_servers(repo) as offered:
            yield Session(engine, services, copy, saved, [remote(tool) for tool in offered])


def _fresh(place: int, recipe: str) -> tuple[RunKey, Saved]:
    return RunKey(place, secrets.randbits(32)), Saved(recipe, "", "")


async def _earlier(store: Store, place: int, wanted: str) -> tuple[RunKey, Saved]:
    for row in sorted(await store.rows(place), key=lambda row: -row.updated_at):
        key = row.address.key
        if wanted in ("last", f"{key.number:08x}") and await store.processes(key):
            return key, msgspec.msgpack.decode(await store.get(key, SAVED) or b"", type=Saved)
    raise UserError(f"This repository has no run {wanted!r} to resume.")


async def _claim(store: Store, address: Address, now: float) -> Claim:
    """The lease ends at once, so a killed run can be resumed without a wait. Its epoch still fences the loser."""
    await store.signal(Signal(address, creates=True), now)
    if not (claim := await store.claim(address.key, now, 0)):
        raise UserError("The run cannot be taken over now. Try again.")
    return claim
