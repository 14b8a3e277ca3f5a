"""Stage 6, for CI: find out why each check is red."""

import asyncio
from dataclasses import dataclass, replace
from typing import Literal

from pipeline.actions import Diagnosed, End, Rerun, Restarted, TriageChecks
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

    @property
    def names(self) -> str:
        return ", ".join(check.name for check in self.checks)

    @property
    def not_the_bases(self) -> str:
        """A job that is red on the base can hide a second failure, whatever the model makes of it."""
        if self.on_base is None:
            return "is not red on the base branch."
        more = sorted(failed_tests(self.excerpt) - failed_tests(self.on_base))
        return f"has failures that the base does not: {'; '.join(more[:10])}" if more else ""


async def triage(action: TriageChecks, context: Context) -> Diagnosed:
    found = [
        Diagnosis(c.id, c.name, *_PLAIN_CASES[c.result])
        for c in action.checks
        if c.result in _PLAIN_CASES
    ]
    if cases := await _cases(
        context, [check for check in action.checks if check.result is CiResult.FAILED]
    ):
        classes = await _classify(context, cases)
        for number, case in enumerate(cases, 1):
            blame, reason = Blame(classes[number].blame), clip(classes[number].reason, 500)
            alike = (blame, reason, case.excerpt, case.fingerprint)
            found += [
                Diagnosis(c.id, c.name, *alike, job=context.snapshot.job(c)) for c in case.checks
            ]
    return Diagnosed(context.snapshot.head, tuple(found))


async def rerun(action: Rerun, context: Context) -> Restarted | End:
    try:
        await context.pr.rerun(action.checks)
    except Blocked as error:
        return End(
            State.NEEDS_HUMAN, stops.not_rerun([check.name for check in action.checks], str(error))
        )
    return Restarted(frozenset(check.id for check in action.checks))


async def _cases(context: Context, failed: list[CiCheck]) -> list[_Case]:
    base = await context.pr.base_checks(context.snapshot) if failed else ()
    red_on_base = {check.name: check for check in base if check.result is CiResult.FAILED}
    cases: dict[tuple[str, bool], _Case] = {}
    for check in failed:
        log = await context.pr.log(check)
        text = await asyncio.to_thread(excerpt, [log])
        key = (fingerprint(text), check.name in red_on_base)
        if key not in cases:
            twin = red_on_base.get(check.name)
            on_base = (
                await asyncio.to_thread(excerpt, [await context.pr.log(twin)]) if twin else None
            )
            cases[key] = _Case([], key[0], text + await _keep(context, check, log, text), on_base)
        cases[key].checks.append(check)
    room = max(1000, EXCERPTS_LIMIT // max(1, len(cases)))
    return [replace(case, excerpt=clip(case.excerpt, room)) for case in cases.values()]


async def _keep(context: Context, check: CiCheck, log: bytes, shown: str) -> str:
    if len(log) <= len(shown):
        return ""
    id = f"log-{digest(check.id)[:8]}"
    await context.put(f"result/{id}", await asyncio.to_thread(redacted, log))
    return f"\n[Search the whole log with tool_result_read, id {id}.]"


async def _classify(context: Context, cases: list[_Case]) -> dict[int, CheckClass]:
    def check(_: ToolContext, decision: ChecksDecision) -> None:
        if sorted(item.number for item in decision.checks) != list(range(1, len(cases) + 1)):
            raise ToolError(f"Class each of the checks 1 to {len(cases)} once.")
        for item in decision.checks:
            if item.blame == "base" and (objection := cases[item.number - 1].not_the_bases):
                raise ToolError(f"Check {item.number} {objection}")

    task = render(
        "briefs/triage-checks.md",
        changed=await changed_files(context),
        diff=await pull_request_diff(context),
        notes=context.run.work.notes,
        cases=cases,
    )
    about = [check.id for case in cases for check in case.checks]
    decision = await ask(
        context, "triage-checks", task, ChecksDecision, verdict(ChecksDecision, check), about
    )
    return {item.number: item for item in decision.checks}
