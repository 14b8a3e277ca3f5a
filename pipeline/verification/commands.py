"""Run one check's command in a sandbox, and read the answer, which is not trusted."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from guardrails.secrets import redact
from pipeline.ci_log import excerpt
from pipeline.ports.sandbox import Sandbox
from pipeline.profile.model import RepoStep
from pipeline.text.characters import without_escapes
from pipeline.text.markdown import clip
from pipeline.verification import reports
from pipeline.verification.complaints import complaints
from pipeline.verification.reports import ReportedTest, Selection
from pipeline.verification.results import CANNOT_RUN, CommandResult, titles

OUTPUT_KEPT = 200_000
HANG_SECONDS = 120  # For one test, unless the command's own limit is much longer or shorter.
HANG_SHARE = 0.2  # Of a longer limit.
LATER_HANG_SECONDS = 30  # Where one test hangs, others tend to.


@dataclass(frozen=True)
class _Answer:
    exit: int
    output: str
    stopped: str
    reports: dict[str, str]
    root: str
    stalled: bool = False  # It was stopped because one test took too long.
    out_of_time: bool = False
    seconds: float = 0


async def run_command(
    sandbox: Sandbox, step: RepoStep, seconds: float, restore: bool
) -> CommandResult:
    """Run a command that is no test. With `restore`, what it edits is put back."""
    return await _call(sandbox, step, seconds, {"env": {}, "restore": restore})


async def run_tests(
    sandbox: Sandbox, step: RepoStep, seconds: float, only: tuple[str, ...] | None
) -> CommandResult:
    """Run a test command. After a test that hangs, run it again for the tests that are left."""
    patience = min(seconds / 2, max(HANG_SECONDS, seconds * HANG_SHARE))
    result = await _call(sandbox, step, seconds, reports.request(Selection(only, (), patience)))
    patience = min(patience, LATER_HANG_SECONDS)
    while result.stalled and result.seconds < seconds:
        done = result.tests or {}
        request = reports.request(Selection(only, tuple(done), patience))
        rest = await _call(sandbox, step, seconds - result.seconds, request)
        result = replace(
            rest,
            output=clip(f"{result.output}\n{rest.output}", OUTPUT_KEPT),
            tests=(rest.tests or {}) | done,
            seconds=result.seconds + rest.seconds,
        )
    return replace(result, out_of_time=result.out_of_time or result.stalled)


async def _call(
    sandbox: Sandbox, step: RepoStep, seconds: float, options: dict[str, Any]
) -> CommandResult:
    answer = await sandbox.call(
        "check", command=step.command, cwd=step.cwd, seconds=seconds, **options
    )
    return await asyncio.to_thread(read_answer, answer, step.cwd)


def read_answer(answer: dict[str, Any], cwd: str) -> CommandResult:
    try:
        said = msgspec.convert(answer, _Answer)
    except msgspec.ValidationError:
        error = answer.get("error", "The sandbox's answer makes no sense.")
        return CommandResult(CANNOT_RUN[0], redact(str(error)))
    output = redact(without_escapes(said.output))
    tests = reports.read(output, said.reports, said.root, cwd)
    unfinished = _unfinished(said, cwd)
    if tests is not None:
        tests |= unfinished
    stalled = said.stalled and bool(unfinished)
    stopped = clip(said.stopped, 200)
    result = CommandResult(
        said.exit,
        clip(output, OUTPUT_KEPT),
        stopped,
        tests,
        seconds=said.seconds,
        stalled=stalled,
        out_of_time=said.out_of_time,
        died_in=_died_in(said, cwd, tests or {}),
    )
    if not result.red:
        return result
    if len(output) > OUTPUT_KEPT:  # A runner that reports as it goes has failures in the middle.
        failed = titles(result.named("failed"))
        shortened = excerpt([output.encode(errors="replace")], OUTPUT_KEPT, failed)
        result = replace(result, output=shortened)
    return replace(result, complaints=complaints(output))


def _died_in(said: _Answer, cwd: str, ended: Collection[str]) -> tuple[ReportedTest, ...]:
    """The tests that never ended though no limit stopped the command, as failures."""
    if said.stopped or said.stalled:
        return ()
    message = f"The test runner exited in the middle of this test, with status {said.exit}."
    failures = []
    for test in reports.unfinished(said.reports, said.root, cwd):
        # A group can begin too, and only its tests end.
        if not any(name.startswith((f"{test.name} > ", f"{test.name}::")) for name in ended):
            failures.append(replace(test, outcome="failed", message=message))
    return tuple(failures)


def _unfinished(said: _Answer, cwd: str) -> dict[str, ReportedTest]:
    """The tests that hung, as failures. One that merely met the command's own limit is none."""
    if not said.stalled:
        return {}
    running = reports.unfinished(said.reports, said.root, cwd)
    return {test.name: reports.as_hung(test) for test in running}
