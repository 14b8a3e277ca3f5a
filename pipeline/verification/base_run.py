"""Run the checks on the base while the builder works, and tell it what already fails there."""

import asyncio
from collections.abc import MutableMapping
from functools import partial

from pipeline.verification.failures import missing_tool
from pipeline.verification.results import CommandResult, PlannedCheck, shown, some
from pipeline.verification.tree_checks import TreeChecks, tests_among

MESSAGE_ID = "failing-on-base"
WAIT_SECONDS = 2  # A quick or cached result is worth having before the builder's first turn.
COMPLAINTS_TOLD = 5


async def begin_base_run(checks: TreeChecks, inbox: MutableMapping[str, str]) -> None:
    """Start the base's checks. What fails is put in the builder's `inbox` once it is known."""
    base = await checks.context.fork_point()
    name = ("base", base, checks.profile, checks.context.run.work.generation)
    task = checks.in_background(name, partial(_run, checks, base, inbox))
    await asyncio.wait([task], timeout=WAIT_SECONDS)


async def _run(checks: TreeChecks, base: str, inbox: MutableMapping[str, str]) -> None:
    context = checks.context
    changed = await context.repo.changed_paths(base, checks.tree)
    planned = [check for check in checks.profile.checks() if check[1].concerns(changed)]
    tests = tests_among(planned)
    for check, ran in await _run_and_tell(checks, tests, base, inbox, MESSAGE_ID):
        if check[0] == "test" and ran.out_of_time:
            await checks.note_too_long(check[1])
    # Nothing needs these unless they fail on the change, so a later round does not wait for them.
    if context.run.work.round == 0:
        linters = [check for check in planned if check[0] not in ("build", "test")]
        await _run_and_tell(checks, linters, base, inbox, f"{MESSAGE_ID}-linters")


async def _run_and_tell(
    checks: TreeChecks,
    planned: list[PlannedCheck],
    base: str,
    inbox: MutableMapping[str, str],
    id: str,
) -> list[tuple[PlannedCheck, CommandResult]]:
    results = list(zip(planned, await checks.run_earlier(planned, base), strict=True))
    lines = [f"- `{shown(step)}`: {_trouble(ran)}" for (_, step), ran in results if ran.red]
    if lines:
        opening = (
            "These already fail here on the base branch, without any change. They are not held "
            "against you, so leave them unless the spec is about them."
        )
        inbox[id] = "\n".join([opening, *lines])
    return results


def _trouble(ran: CommandResult) -> str:
    if ran.out_of_time:
        return "it does not finish within the time limit, so run only the tests near your change."
    if ran.named("failed"):
        return some(ran.named("failed"), 40)
    complaints = "\n    ".join(ran.complaints[:COMPLAINTS_TOLD])
    return ran.stopped or missing_tool(ran.output) or complaints or f"exit status {ran.exit}"
