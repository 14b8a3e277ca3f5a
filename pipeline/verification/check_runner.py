"""Set a repository up and run its checks, each tree in a fresh sandbox. This needs no pull request."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import msgspec

from guardrails.secrets import redact
from pipeline.ci_log import excerpt
from pipeline.engine.config import Timeouts
from pipeline.facts import LocalCheck
from pipeline.hashing import digest
from pipeline.ports.git import Repository
from pipeline.ports.sandbox import LOST, Sandbox, Sandboxes, SetUp, SetUpFailed, Source
from pipeline.profile.model import Profile
from pipeline.text.markdown import clip
from pipeline.verification import reports
from pipeline.verification.results import (
    CANNOT_RUN,
    CommandResult,
    PlannedCheck,
    compare,
    complaints,
    titles,
)

_OUTPUT_KEPT = 200_000


class ResultCache(Protocol):
    """Keeps results by their inputs, so that a step which runs out of time is carried on by the next."""

    async def get(self, name: str) -> bytes | None: ...

    async def put(self, name: str, value: bytes) -> None: ...


@dataclass(frozen=True)
class CheckRunner:
    sandboxes: Sandboxes
    repo: Repository
    name: str  # `owner/name`, which decides the registry credentials that set-up gets.
    profile: Profile
    timeouts: Timeouts = field(default_factory=Timeouts)
    owner: str = (
        "local"  # Environments are shared only under one owner: a repository, or a pull request.
    )
    shelf: ResultCache | None = None
    need: Callable[[float], None] = lambda seconds: None  # Asked before each long operation.

    async def environment(self, tree: str) -> str:
        """Set `tree` up, with a network, or raise `SetUpFailed`. Its id covers all that set-up sees."""
        steps = self.profile.setup
        id = f"{self.owner}-{digest(steps, await self.repo.blobs(tree) if steps else None)}"
        if not await self.sandboxes.has(id):
            self.need(self.timeouts.set_up)
            try:
                await self.sandboxes.set_up(
                    SetUp(id, self.name, Source.of(self.repo, tree), steps, self.timeouts.set_up)
                )
            except SetUpFailed as error:
                if not await self._is_first_loss(id, str(error)):
                    raise
                return await self.environment(tree)
        return id

    async def try_out(self, tree: str) -> list[LocalCheck]:
        """Set up and run every check, with no base to excuse a failure."""
        checks = self.profile.checks()
        results = await self.run(tree, await self.environment(tree), checks)
        return [compare(check, ran, None) for check, ran in zip(checks, results, strict=True)]

    async def run(
        self, tree: str, environment: str, checks: Sequence[PlannedCheck], attempt: object = None
    ) -> list[CommandResult]:
        """`attempt` tells a run that must be made anew from one whose kept result will do."""
        names = [
            f"check/{digest(tree, environment, self.profile.services, check, attempt)}"
            for check in checks
        ]
        kept = [self.shelf and await self.shelf.get(name) for name in names]
        results = []
        async with aclosing(
            self.sandboxes.open(Source.of(self.repo, tree), environment, b"", self.profile.services)
        ) as sandbox:
            for index, check in enumerate(checks):
                builds_for_later = check[0] == "build" and not all(kept[index + 1 :])
                if (stored := kept[index]) and not builds_for_later:
                    results.append(msgspec.json.decode(stored, type=CommandResult))
                    continue
                results.append(await self._run(sandbox, check))
                if await self._is_first_loss(names[index], results[-1].output):
                    return await self.run(
                        tree, environment, checks, attempt
                    )  # The builds were lost with it.
                if self.shelf:
                    await self.shelf.put(names[index], msgspec.json.encode(results[-1]))
        return results

    async def _is_first_loss(self, work: str, said: str) -> bool:
        """A sandbox that dies once says nothing about the tree. The count is kept, as a hang can use up a step."""
        if not said.startswith(LOST) or not self.shelf or await self.shelf.get(f"lost/{work}"):
            return False
        await self.shelf.put(f"lost/{work}", b"once")
        return True

    async def _run(self, sandbox: Sandbox, check: PlannedCheck) -> CommandResult:
        kind, step = check
        self.need(seconds := min(step.seconds or math.inf, self.timeouts.command))
        # A linter that mends files must not hand the tests a tree which will never be pushed.
        options = reports.asking() if kind == "test" else {"env": {}, "restore": kind != "build"}
        began = time.monotonic()
        answer = await sandbox.call(
            "check",
            command=reports.to_the_end(step.command),
            cwd=step.cwd,
            seconds=seconds,
            **options,
        )
        return replace(_read(answer, step.cwd), seconds=time.monotonic() - began)


@dataclass(frozen=True)
class _Answer:
    exit: int
    output: str
    stopped: str
    reports: dict[str, str]
    root: str


def _read(answer: dict[str, Any], cwd: str) -> CommandResult:
    try:
        said = msgspec.convert(answer, _Answer)
    except msgspec.ValidationError:
        return CommandResult(
            CANNOT_RUN[0], redact(str(answer.get("error", "The sandbox's answer makes no sense.")))
        )
    output = redact(said.output)
    tests = reports.read(output, said.reports, said.root, cwd)
    ran = CommandResult(said.exit, clip(output, _OUTPUT_KEPT), clip(said.stopped, 200), tests)
    if (
        ran.red and len(output) > _OUTPUT_KEPT
    ):  # A runner that reports as it goes has its failures in the middle.
        ran = replace(
            ran,
            output=excerpt(
                [output.encode(errors="replace")], _OUTPUT_KEPT, titles(ran.named("failed"))
            ),
        )
    return replace(ran, complaints=complaints(output)) if ran.red else ran
