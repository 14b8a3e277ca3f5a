"""Start a session, or find an earlier one."""

import hashlib
import math
import secrets
from collections.abc import AsyncIterator, Mapping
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
from handlers.agent.session import SAVED, SavedSession, Session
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

    def survey(self, since: float, now: float, unread: Mapping[str, float]) -> NoReturn:
        raise LookupError("The agent alone has nothing to sweep.")


def checked_library(settings: Settings, root: Path) -> Library:
    """The library with the person's own files, which are trusted whether committed or not."""
    library = Library(WorkingTree(root), settings.library)
    library.check()
    return library


@asynccontextmanager
async def opened(
    settings: Settings,
    root: Path,
    recipe: str | None,
    resume: str | None,
    watcher: Watcher,
) -> AsyncIterator[Session]:
    """A new session in the repository at `root`, or the one that `resume` names."""
    library = checked_library(settings, root)
    if recipe and recipe not in library.recipe_names:
        raise UserError(missing("recipe", recipe, library.recipe_names))
    clock = SystemClock()
    repo = f"local/{root.name}"
    repo_id = int(hashlib.sha256(bytes(root)).hexdigest()[:8], 16)

    async with at_terminal(settings, _NoPullRequests(), clock, settings.agent_file) as services:
        store = services.store
        if resume:
            key, saved = await _find_session(store, repo_id, resume)
        else:
            key = RunKey(repo_id, secrets.randbits(32))
            saved = SavedSession(recipe or "coding", base="", shared="")
        if recipe and recipe != saved.recipe:
            raise UserError(f"That run follows the recipe {saved.recipe}, and cannot change it.")

        claim = await _claim(store, Address(key, 0, repo), clock.now())
        meter = Meter(services.model, store, claim.lease, clock, claim.spent)
        meter.caps = (settings.limits.dollars, settings.limits.daily_dollars)
        engine = Engine(
            store=store,
            lease=claim.lease,
            meter=meter,
            deadline=Deadline(clock, math.inf),
            library=library,
            models=services.models_for(repo),
            timeouts=services.timeouts,
            watcher=watcher,
            limits=settings.limits,
        )
        clone = private_folder(settings.home / "agent") / copy_name(repo_id)
        copy = WorkingCopy(clone, root, settings.home)
        async with services.tool_servers(repo) as offered:
            tools = [remote(tool) for tool in offered]
            yield Session(engine, services, copy, saved, tools)


async def _find_session(store: Store, repo_id: int, wanted: str) -> tuple[RunKey, SavedSession]:
    rows = await store.rows(repo_id)
    for row in sorted(rows, key=lambda row: -row.updated_at):
        key = row.address.key
        is_wanted = wanted in ("last", f"{key.number:08x}")
        if is_wanted and await store.processes(key):
            stored = await store.get(key, SAVED) or b""
            return key, msgspec.msgpack.decode(stored, type=SavedSession)
    raise UserError(f"This repository has no run {wanted!r} to resume.")


async def _claim(store: Store, address: Address, now: float) -> Claim:
    """Claim the run with a lease that ends at once, so that a killed run resumes without a wait.

    If two processes take the same run, the epoch still stops the first one from writing.
    """
    await store.signal(Signal(address, creates=True), now)
    claim = await store.claim(address.key, now, 0)
    if not claim:
        raise UserError("The run cannot be taken over now. Try again.")
    return claim
