"""Stage 7: a fresh, read-only reviewer judges each criterion, and may cite only evidence that Frankie has seen."""

import asyncio
from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from guardrails.integrity import inspect
from guardrails.integrity.paths import belongs_to_tests
from pipeline.actions import Reviewed, SelfVerify
from pipeline.engine.agent import Agent
from pipeline.engine.recipes import render
from pipeline.engine.tools import Arguments, Decision, ToolError, verdict
from pipeline.facts import Evidence, Proof, Receipt, Status
from pipeline.rules.green import silent_bots
from pipeline.snapshot import Result
from pipeline.stages.asking import ask, spec_brief
from pipeline.stages.context import Context
from pipeline.stages.environment import environment_for
from pipeline.stages.running import Ran, run_checks
from pipeline.stages.verify import checks_for
from pipeline.text import clip

DIFF_LIMIT = 120_000


class Judgement(Arguments):
    number: int
    met: bool
    evidence: Literal["test", "ci", "reading"] = "reading"
    names: list[str] = Field([], description="The tests or the CI job, exactly as listed.")
    note: str = Field(description="One or two sentences: where it is met, or what is missing.")


class ReviewDecision(Decision):
    """Judge every criterion."""

    tool = "review_decide"
    criteria: list[Judgement]


async def self_verify(action: SelfVerify, context: Context) -> Reviewed:
    pr, base = context.snapshot, await context.fork_point()
    criteria = context.run.gate.criteria if context.run.gate else ()
    citable = {
        "test": await _proven_tests(context, base),
        "ci": [check.name for check in pr.checks if check.result is Result.PASSED],
    }

    def check(agent: Agent, decision: ReviewDecision) -> None:
        if sorted(one.number for one in decision.criteria) != list(range(1, len(criteria) + 1)):
            raise ToolError(f"Judge each of the criteria 1 to {len(criteria)} once.")
        for one in (one for one in decision.criteria if one.met and one.evidence != "reading"):
            if not one.names or set(one.names) - set(citable[one.evidence]):
                raise ToolError(f"Criterion {one.number}: cite only what is listed, or give your reading as evidence.")

    # The brief has the spec's files already, without the text that is hidden in them.
    built = await context.repo.overlay(pr.head, base, context.run.spec.files if context.run.spec else ())
    diff = clip(await context.repo.diff(base, built), DIFF_LIMIT)
    task = render(
        "briefs/self-verify.md", spec=spec_brief(context), diff=diff, proven=citable["test"], jobs=citable["ci"]
    )
    decision = await ask(context, "self-verify", task, ReviewDecision, verdict(ReviewDecision, check), about=task)
    evidence = tuple(
        Evidence(criteria[one.number - 1], one.met, Proof(one.evidence), clip(one.note, 1500), tuple(one.names))
        for one in sorted(decision.criteria, key=lambda one: one.number)
    )
    tests = await asyncio.to_thread(inspect, await context.repo.changes(base, pr.head))
    ci = tuple((check.name, "red, as on the base" if check.red else check.result.value) for check in pr.checks)
    return Reviewed(Receipt(pr.head, evidence, tests.changed_tests, ci, tuple(_unverified(context, tests.unread))))


async def _proven_tests(context: Context, base: str) -> list[str]:
    """The tests that pass on the head, and fail when all but the tests is put back as it was."""
    head = context.run.head.tree
    test_files = [path for path in await context.repo.changed_paths(base, head) if belongs_to_tests(path)]
    without_change = await context.repo.overlay(base, head, test_files)
    checks = [check for check in await checks_for(context, head) if check[0] in ("build", "test")]
    environment = await environment_for(context, head)
    now = await run_checks(context, head, environment, checks, attempt=context.run.generation)
    before = await run_checks(context, without_change, environment, checks)
    return sorted(
        name for new, old in zip(now, before, strict=True) for name in new.named("passed") if _fails(name, old)
    )


def _fails(test: str, ran: Ran) -> bool:
    if test in ran.tests:
        return ran.tests[test] == "failed"
    return any(test.startswith((f"{module}.", f"{module}::")) for module in ran.named("failed"))  # It did not import.


def _unverified(context: Context, unread: tuple[str, ...]) -> Iterator[str]:
    run, pr = context.run, context.snapshot
    for check in run.verification.checks if run.verification else ():
        if check.status is not Status.PASSED:
            yield f"`{check.command}`: {check.status}. {check.detail.partition(chr(10))[0]}"
    if not run.profile.test:
        yield "No test command is known for this repository, so no test ran here."
    if not pr.checks:
        yield "No CI ran on this commit."
    yield from (f"The listed bot {bot} did not review this commit in time." for bot in silent_bots(run, pr))
    if unread:
        yield f"The guard cannot read the language of {', '.join(unread)}, and applied only its file-level rules."
