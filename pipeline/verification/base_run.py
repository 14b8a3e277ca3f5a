"""Run the checks on the base while the builder works, and tell it what already fails there."""

import asyncio
from collections.abc import MutableMapping
from functools import partial

from pipeline.environment.health import PlanTrouble, trouble_in
from pipeline.environment.prepare import prepare, replan_after
from pipeline.profile.model import needs_builds
from pipeline.verification.failures import missing_tool
from pipeline.verification.results import CommandResult, PlannedCheck, shown, some
from pipeline.verification.tree_checks import TreeChecks, tests_among

MESSAGE_ID = "failing-on-base"
WAIT_SECONDS = 0.25  # Enough to fetch a kept result. A new one reaches the builder as it works.
COMPLAINTS_TOLD = 5

_TOO_LONG = "it does not finish within the time limit, so run only the tests near your change."

_Results = dict[PlannedCheck, CommandResult]


async def begin_base_run(
    checks: TreeChecks, inbox: MutableMapping[str, str], builder_done: asyncio.Event
) -> None:
    """Start the base's checks. What fails is put in the builder's `inbox` once it is known."""
    base = await checks.context.fork_point()
    name = ("base", base, checks.profile, checks.context.run.work.generation)
    task = checks.in_background(name, partial(_run, checks, base, inbox, builder_done))
    await asyncio.wait([task], timeout=WAIT_SECONDS)


async def _run(
    checks: TreeChecks, base: str, inbox: MutableMapping[str, str], builder_done: asyncio.Event
) -> None:
    context = checks.context
    changed = await context.repo.changed_paths(base, checks.tree)
    planned = [check for check in checks.profile.checks() if check[1].concerns(changed)]
    suites = [check for check in planned if check[0] == "test"]
    too_long = [check for check in suites if await checks.is_too_long(check[1])]
    if too_long:
        inbox[f"{MESSAGE_ID}-too-long"] = _message(dict.fromkeys(too_long, _TOO_LONG))
    tests = tests_among([check for check in planned if check not in too_long])
    results = await _run_on(base, checks, tests)
    # With no test to run, the workers could do little. Lesser trouble waits for the change, which
    # may be the one that fixes it.
    is_broken = trouble_in(list(results.items())) is PlanTrouble.NO_TESTS
    if is_broken and await replan_after(checks, results):
        await _run(await prepare(context, checks.tree), base, inbox, builder_done)
        return
    _tell(results, inbox, MESSAGE_ID)
    # Only the first builder needs these, unless they fail on the change. Later they would take a
    # core from the change's own checks.
    if context.run.work.round == 0 and not builder_done.is_set():
        others = [check for check in planned if check[0] != "test"]
        if not any(map(needs_builds, others)):
            others = [check for check in others if check[0] != "build"]
        ran = await _run_on(base, checks, others)
        untold = {check: result for check, result in ran.items() if check not in results}
        _tell(untold, inbox, f"{MESSAGE_ID}-linters")


async def _run_on(base: str, checks: TreeChecks, planned: list[PlannedCheck]) -> _Results:
    return dict(zip(planned, await checks.run_earlier(planned, base), strict=True))


def _tell(results: _Results, inbox: MutableMapping[str, str], id: str) -> None:
    troubles = {check: _trouble(ran) for check, ran in results.items() if ran.red}
    if troubles:
        inbox[id] = _message(troubles)


def _message(troubles: dict[PlannedCheck, str]) -> str:
    opening = (
        "These already fail here on the base branch, without any change. They are not held "
        "against you, so leave them unless the spec is about them."
    )
    lines = [f"- `{shown(step)}`: {trouble}" for (_, step), trouble in troubles.items()]
    return "\n".join([opening, *lines])


def _trouble(ran: CommandResult) -> str:
    if ran.out_of_time:
        return _TOO_LONG
    if ran.named("failed"):
        return some(ran.named("failed"), 40)
    complaints = "\n    ".join(ran.complaints[:COMPLAINTS_TOLD])
    return ran.stopped or missing_tool(ran.output) or complaints or f"exit status {ran.exit}"
