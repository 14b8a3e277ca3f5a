"""One primary process, and the person's files that it works on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import msgspec

from app.git.working_copy import WorkingCopy
from guardrails.secrets import redact
from pipeline.attachments.fetcher import AttachmentFetcher
from pipeline.attachments.references import Reference, references
from pipeline.engine.agent import work
from pipeline.engine.catalog import DEFAULTS
from pipeline.engine.job import Engine, Job
from pipeline.engine.journal import Attachment, Journal, Process, Status
from pipeline.engine.pictures import MAX_FILE_BYTES
from pipeline.engine.recipes import render
from pipeline.engine.toolbox.browser import has_pages
from pipeline.engine.tools import Tool
from pipeline.errors import Blocked
from pipeline.ports.sandbox import Sandbox, SetUpFailed, Source
from pipeline.ports.web import Download, DownloadFailed
from pipeline.profile.detect import profile
from pipeline.profile.model import Profile
from pipeline.run import Run
from pipeline.services import Services
from pipeline.stages.agent_runner import outline
from pipeline.verification.check_runner import CheckRunner

PROCESS = "agent"
SAVED = "session"

_NO_OFFER = (math.inf, "")


@dataclass
class SavedSession:
    recipe: str
    base: str  # The tree that the process's patch applies to.
    # The last tree that both sides had. Only what the agent has changed since is copied back.
    shared: str
    # A journal's length, and a tree that becomes `shared` once the journal is longer than that.
    offered: tuple[float, str] = _NO_OFFER
    skills: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CopiedChange:
    files: list[str]
    patch: bytes
    conflict: str  # If there is one, no file was changed.


class Session:
    def __init__(
        self,
        engine: Engine,
        services: Services,
        copy: WorkingCopy,
        saved: SavedSession,
        tools: Sequence[Tool],
    ):
        self.engine = engine
        self.saved = saved
        self._services = services
        self._copy = copy
        self._tools = tools
        self._inbox: dict[str, str] = {}
        self._halt: Status | None = None
        self._once: set[str] = set()
        self._set_up_failed = False  # It would fail again before each message of a chat.

    async def process(self) -> Process:
        journal = await Journal.open(self.engine.store, self.engine.lease, PROCESS)
        return journal.process

    def steer(self, text: str) -> None:
        id = f"{self.engine.lease.epoch}-{len(self._inbox)}"
        self._inbox[id] = redact(text)

    def halt(self, status: Status) -> None:
        self._halt = status

    def add_skill(self, name: str, once: bool = False) -> None:
        self.engine.library.skill(name)  # Refuses an unknown or broken one.
        if name not in self.saved.skills:
            self.saved.skills.append(name)
        if once:
            self._once.add(name)
        else:
            self._once.discard(name)

    async def work(self, text: str | None) -> Process:
        """Run until the next stop. The text is the task, or a later message."""
        self._halt = None
        process = await self.process()
        if text and process.length:
            self.steer(text)
        wake_patch = await self._catch_up(process)
        task = process.start.task if process.length else redact(text or "")
        files = await self._copy.files(self.saved.base)
        found = profile(files)
        offers_browser = self._services.has_browser and has_pages(files)
        job = Job(
            PROCESS,
            self.saved.recipe,
            task,
            await self._sandboxes(found),
            tools=self._tools,
            inbox=self._inbox,
            skills=self.saved.skills,
            defaults=(*DEFAULTS, "browser") if offers_browser else DEFAULTS,
            overview=render("prompts/overview.md", files=outline(files), checks=found.checks()),
            parent="",
            halt=lambda: self._halt,
            wake_patch=wake_patch,
            attachments=await self._attachments(text or ""),
        )
        process = await work(self.engine, job)
        self.saved.skills[:] = [name for name in self.saved.skills if name not in self._once]
        return process

    async def copy_back(self, process: Process) -> CopiedChange:
        """Copy what the agent has changed to the person's files."""
        self._resolve_offer(process)
        shared = self.saved.shared
        result = await self._tree(process)
        patch = await self._copy.patch(shared, result)
        conflict = await self._copy.copy_back(patch) if patch else ""
        if not conflict:
            self.saved.shared = result
        await self._save()
        files = await self._copy.changed_paths(shared, result)
        return CopiedChange(files, patch, conflict)

    async def _attachments(self, text: str) -> list[Attachment]:
        """The pictures and pages that the person's text refers to."""
        engine = self.engine
        fetcher = AttachmentFetcher(engine.store, engine.lease, self._download, engine.lease.epoch)
        fetched = await fetcher.fetch(references(text))
        for sentence in fetched.unread:
            engine.watcher.notice(sentence)
        return fetched.attachments

    async def _download(self, reference: Reference) -> Download:
        if reference.is_on_web:
            return await self._services.web.get(reference.address, MAX_FILE_BYTES)
        try:
            with (self._copy.root / reference.address).open("rb") as file:
                return Download("", file.read(MAX_FILE_BYTES + 1))
        except OSError as error:
            raise DownloadFailed(f"it cannot be opened: {error.strerror}") from error

    async def _catch_up(self, process: Process) -> bytes | None:
        """The workspace's patch with the person's own edits, if it is safe to take them."""
        self._resolve_offer(process)
        saved = self.saved
        patch = None
        if not process.length:
            saved.base = await self._copy.snapshot()
            saved.shared = saved.base
        elif await self._has_nothing_to_lose(process):
            latest = await self._copy.snapshot()
            saved.offered = (process.length, latest)
            patch = await self._copy.patch(saved.base, latest)
        await self._save()
        return patch

    async def _has_nothing_to_lose(self, process: Process) -> bool:
        """Whether no work is half done, or has yet to be copied back."""
        if not process.stopped or process.open_calls:
            return False
        return await self._tree(process) == self.saved.shared

    def _resolve_offer(self, process: Process) -> None:
        """Note whether the process has taken up the person's edits, which it has if it woke."""
        length, tree = self.saved.offered
        if process.length > length:
            self.saved.shared = tree
        self.saved.offered = _NO_OFFER

    async def _tree(self, process: Process) -> str:
        tree = await self._copy.apply(self.saved.base, process.patch)
        if not tree:
            raise Blocked("The sandbox returned a patch that does not apply.")
        return tree

    async def _sandboxes(self, found: Profile) -> "partial[Sandbox]":
        """Set-up has a network, so it sees the files as they were before the agent began."""
        base = self.saved.base
        services = self._services
        source = Source.of(self._copy, base)

        def announce(seconds: float) -> None:
            for step in found.setup:
                self.engine.watcher.notice(f"Setting up: {step.command}")

        name = f"local/{self._copy.root.name}"
        owner = f"{self.engine.lease.key.repo_id}-0"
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
        store = self.engine.store
        lease = self.engine.lease
        await store.put(lease, SAVED, msgspec.msgpack.encode(self.saved))
        # This records its last use, for `--resume last` and retention.
        await store.save(lease, Run(), self._services.clock.now())
