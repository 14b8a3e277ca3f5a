"""Stage 6, for CI: find out why each check is red."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pipeline.actions import BaseStillRunning, Diagnosed, End, Rerun, Restarted, TriageChecks
from pipeline.ci_log import excerpt, fingerprint, redacted
from pipeline.ci_log.identity import failed_tests
from pipeline.engine.recipes import render
from pipeline.engine.tools import Arguments, Decision, ToolContext, ToolError, verdict
from pipeline.errors import Blocked
from pipeline.facts import Blame, Diagnosis
from pipeline.hashing import digest
from pipeline.messages import stops
from pipeline.run import State
from pipeline.snapshot import CiCheck, CiResult
from pipeline.stages.agent_runner import ask, changed_files
from pipeline.stages.context import Context
from pipeline.stages.history import pull_request_diff
from pipeline.text.markdown import clip

EXCERPTS_LIMIT = 100_000  # Characters in all, for a wide matrix whose jobs fail in many ways.

_PLAIN_CASES = {
    CiResult.CANCELLED: (Blame.FLAKY, "It was cancelled."),
    CiResult.NEEDS_APPROVAL: (Blame.PERSON, "It is waiting for someone's approval."),
    CiResult.UNKNOWN: (Blame.PERSON, "GitHub gives it a result that I do not know."),
}


class CheckClass(Arguments):
    number: int
    blame: Literal["ours", "flaky", "base", "person"]
    reason: str


class ChecksDecision(Decision):
    """Class every check, each with a reason of one sentence."""

    tool = "checks_decide"
    checks: list[CheckClass]


@dataclass
class _Case:
    """Checks that fail in the same way."""

    checks: list[CiCheck]
    fingerprint: str
    excerpt: str
    on_base: str | None
    base_is_running: bool
    new_failures: frozenset[str]  # Tests that fail here and not there. Found before any clipping.

    @property
    def names(self) -> str:
        return ", ".join(check.name for check in self.checks)

    @property
    def why_not_the_bases(self) -> str:
        """Why the base cannot be blamed, or "" if it can. A red job can hide a second failure."""
        if self.on_base is None:
            return "is not red on the base branch."
        more = sorted(self.new_failures)
        return f"has failures that the base does not: {'; '.join(more[:10])}" if more else ""


async def triage(action: TriageChecks, context: Context) -> Diagnosed | BaseStillRunning:
    pr = context.snapshot
    diagnoses = [
        Diagnosis(check.id, check.name, *_PLAIN_CASES[check.result])
        for check in action.checks
        if check.result in _PLAIN_CASES
    ]
    failed = [check for check in action.checks if check.result is CiResult.FAILED]
    if not failed:
        return Diagnosed(pr.head, tuple(diagnoses))

    wait = context.run.head.base_wait
    base = wait.commit if wait else pr.base
    on_base = await context.pr.base_checks(replace(pr, base=base))
    waited = context.services.clock.now() - wait.since if wait else 0
    is_undecided = any(_is_running(check, on_base) for check in failed)
    if is_undecided and waited < pr.limits.ci_silence_hours * 3600:
        return BaseStillRunning(pr.head, base)

    cases = await _cases(context, failed, on_base)
    classes = await _ask_model_for_blame(context, cases)
    for number, case in enumerate(cases, 1):
        blame = Blame(classes[number].blame)
        reason = clip(classes[number].reason, 500)
        for check in case.checks:
            diagnosis = Diagnosis(
                check.id, check.name, blame, reason, case.excerpt, case.fingerprint
            )
            diagnoses.append(replace(diagnosis, job=pr.job(check)))
    return Diagnosed(pr.head, tuple(diagnoses))


def _is_running(check: CiCheck, on_base: Sequence[CiCheck]) -> bool:
    """Whether the check's job is under way on the base, or its workflow has yet to reach it."""
    same = [other for other in on_base if other.name == check.name]
    if not same and check.workflow:
        same = [other for other in on_base if check.workflow in (other.workflow, other.name)]
    return any(other.result is CiResult.PENDING and not other.awaits_approval for other in same)


async def rerun(action: Rerun, context: Context) -> Restarted | End:
    try:
        await context.pr.rerun(action.checks)
    except Blocked as error:
        return End(
            State.NEEDS_HUMAN, stops.not_rerun([check.name for check in action.checks], str(error))
        )
    return Restarted(frozenset(check.id for check in action.checks))


async def _cases(
    context: Context, failed: list[CiCheck], on_base: Sequence[CiCheck]
) -> list[_Case]:
    red_on_base = {check.name: check for check in on_base if check.result is CiResult.FAILED}
    cases: dict[tuple[str, bool, frozenset[str]], _Case] = {}
    for check in failed:
        log = await context.pr.log(check)
        text = await asyncio.to_thread(excerpt, [log])
        base_text = None
        new_failures: frozenset[str] = frozenset()
        if check.name in red_on_base:
            base_log = await context.pr.log(red_on_base[check.name])
            base_text = await asyncio.to_thread(excerpt, [base_log])
            new_failures = frozenset(failed_tests(text) - failed_tests(base_text))
        # Two jobs that fail alike here may be red on the base for different reasons.
        key = (fingerprint(text), base_text is not None, new_failures)
        if key not in cases:
            text += await _keep(context, check, log, text)
            cases[key] = _Case(
                [], key[0], text, base_text, _is_running(check, on_base), new_failures
            )
        cases[key].checks.append(check)
    room = max(1000, EXCERPTS_LIMIT // len(cases))
    return [replace(case, excerpt=clip(case.excerpt, room)) for case in cases.values()]


async def _keep(context: Context, check: CiCheck, log: bytes, shown: str) -> str:
    """Store a log that is longer than its excerpt, and return the line that says how to read it."""
    if len(log) <= len(shown):
        return ""
    id = f"log-{digest(check.id)[:8]}"
    await context.put(f"result/{id}", await asyncio.to_thread(redacted, log))
    return f"\n[Search the whole log with tool_result_read, id {id}.]"


async def _ask_model_for_blame(context: Context, cases: list[_Case]) -> dict[int, CheckClass]:
    def check(_: ToolContext, decision: ChecksDecision) -> None:
        if sorted(item.number for item in decision.checks) != list(range(1, len(cases) + 1)):
            raise ToolError(f"Class each of the checks 1 to {len(cases)} once.")
        for item in decision.checks:
            objection = cases[item.number - 1].why_not_the_bases
            if item.blame == "base" and objection:
                raise ToolError(f"Check {item.number} {objection}")

    task = render(
        "briefs/triage-checks.md",
        changed=await changed_files(context),
        diff=await pull_request_diff(context),
        notes=context.run.work.notes,
        cases=cases,
    )
    about: list[str] = []
    for case in cases:
        about += [one.id for one in case.checks]
    decision = await ask(
        context, "triage-checks", task, ChecksDecision, verdict(ChecksDecision, check), about
    )
    return {item.number: item for item in decision.checks}
