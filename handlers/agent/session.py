"""One primary process, and the person's files that it works on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import msgspec

from app.git.working_copy import WorkingCopy
from guardrails.secrets import redact
from pipeline.engine.agent import work
from pipeline.engine.catalog import DEFAULTS
from pipeline.engine.job import Engine, Job
from pipeline.engine.journal import Journal, Process, Status
from pipeline.engine.recipes import render
from pipeline.engine.tools import Tool
from pipeline.errors import Blocked
from pipeline.ports.sandbox import Sandbox, SetUpFailed, Source
from pipeline.profile.detect import profile
from pipeline.profile.model import Profile
from pipeline.run import Run
from pipeline.services import Services
from pipeline.stages.agent_runner import outline
from pipeline.verification.check_runner import CheckRunner

PROCESS = "agent"
SAVED = "session"


@dataclass
class Saved:
    recipe: str
    base: str  # The tree that the process's patch applies to.
    shared: str  # The last tree that both sides had. Only what the agent has changed since is copied back.
    offered: tuple[float, str] = (
        math.inf,
        "",
    )  # It becomes `shared` once the journal is longer than this.
    skills: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Delivery:
    files: list[str]
    patch: bytes
    conflict: str  # If there is one, no file was changed.


class Session:
    def __init__(
        self,
        engine: Engine,
        services: Services,
        copy: WorkingCopy,
        saved: Saved,
        tools: Sequence[Tool],
    ):
        self.engine, self.saved = engine, saved
        self._services, self._copy, self._tools = services, copy, tools
        self._inbox: dict[str, str] = {}
        self._halt: Status | None = None
        self._once: set[str] = set()
        self._set_up_failed = False  # It would fail again before each message of a chat.

    async def process(self) -> Process:
        return (await Journal.open(self.engine.store, self.engine.lease, PROCESS)).process

    def steer(self, text: str) -> None:
        self._inbox[f"{self.engine.lease.epoch}-{len(self._inbox)}"] = redact(text)

    def halt(self, status: Status) -> None:
        self._halt = status

    def add_skill(self, name: str, once: bool = False) -> None:
        self.engine.library.skill(name)
        self.saved.skills += [] if name in self.saved.skills else [name]
        self._once = self._once | {name} if once else self._once - {name}

    async def work(self, text: str | None) -> Process:
        """Run until the next stop. The text is the task, or a later message."""
        self._halt, process = None, await self.process()
        if text and process.length:
            self.steer(text)
        wake_patch = await self._catch_up(process)
        task = process.start.task if process.length else redact(text or "")
        files = await self._copy.files(self.saved.base)
        found = profile(files)
        job = Job(
            PROCESS,
            self.saved.recipe,
            task,
            await self._sandboxes(found),
            tools=self._tools,
            inbox=self._inbox,
            skills=self.saved.skills,
            defaults=DEFAULTS,
            overview=render("prompts/overview.md", files=outline(files), checks=found.checks()),
            parent="",
            halt=lambda: self._halt,
            wake_patch=wake_patch,
        )
        process = await work(self.engine, job)
        self.saved.skills[:] = [name for name in self.saved.skills if name not in self._once]
        return process

    async def deliver(self, process: Process) -> Delivery:
        """Copy what the agent has changed to the person's files."""
        self._settle(process)
        shared, result = self.saved.shared, await self._tree(process)
        patch = await self._copy.patch(shared, result)
        conflict = await self._copy.copy_back(patch) if patch else ""
        self.saved.shared = shared if conflict else result
        await self._save()
        return Delivery(await self._copy.changed_paths(shared, result), patch, conflict)

    async def _catch_up(self, process: Process) -> bytes | None:
        """The workspace with the person's own edits; unless that would lose work which is half done or undelivered."""
        self._settle(process)
        saved, patch = self.saved, None
        if not process.length:
            saved.base = saved.shared = await self._copy.snapshot()
        elif (
            process.stopped and not process.open_calls and await self._tree(process) == saved.shared
        ):
            saved.offered = (process.length, await self._copy.snapshot())
            patch = await self._copy.patch(saved.base, saved.offered[1])
        await self._save()
        return patch

    def _settle(self, process: Process) -> None:
        length, tree = self.saved.offered
        self.saved.shared = tree if process.length > length else self.saved.shared
        self.saved.offered = (math.inf, "")

    async def _tree(self, process: Process) -> str:
        if tree := await self._copy.apply(self.saved.base, process.patch):
            return tree
        raise Blocked("The sandbox returned a patch that does not apply.")

    async def _sandboxes(self, found: Profile) -> "partial[Sandbox]":
        """Set-up has a network, so it sees the files as they were before the agent began."""
        base, services = self.saved.base, self._services
        source = Source.of(self._copy, base)

        def announce(seconds: float) -> None:
            for step in found.setup:
                self.engine.watcher.notice(f"Setting up: {step.command}")

        name, owner = f"local/{self._copy.root.name}", f"{self.engine.lease.key.repo_id}-0"
        bench = CheckRunner(
            services.sandboxes, self._copy, name, found, services.timeouts, owner, need=announce
        )
        if not self._set_up_failed:
            try:
                return partial(
                    services.sandboxes.open,
                    source,
                    await bench.environment(base),
                    services=found.services,
                )
            except SetUpFailed as error:
                self._set_up_failed = True
                self.engine.watcher.notice(
                    f"Set-up failed, so the agent has no dependencies.\n{error}"
                )
        return partial(services.sandboxes.open, source, None)

    async def _save(self) -> None:
        store, lease = self.engine.store, self.engine.lease
        await store.put(lease, SAVED, msgspec.msgpack.encode(self.saved))
        await store.save(
            lease, Run(), self._services.clock.now()
        )  # Its last use, for `--resume last` and retention.
