"""Stage 7: a fresh, read-only reviewer judges each criterion, and may cite only evidence that Frankie has seen."""

import asyncio
from collections.abc import Collection, Iterator
from typing import Literal

from pydantic import Field

from guardrails.integrity import inspect
from guardrails.integrity.paths import is_test_file
from guardrails.integrity.rules import Rule
from guardrails.verdict import ChangedTest, Finding, Verdict
from pipeline.actions import Reviewed, SelfVerify
from pipeline.engine.agent import Agent
from pipeline.engine.recipes import render
from pipeline.engine.tools import Arguments, Decision, ToolError, verdict
from pipeline.facts import CheckStatus, Criterion, Evidence, Proof, Receipt, Verification
from pipeline.messages.notices import spec_edited
from pipeline.rules.ci import silent_bots
from pipeline.snapshot import CiResult
from pipeline.stages.agent_runner import ask, spec_brief
from pipeline.stages.context import Context
from pipeline.environment.prepare import prepare
from pipeline.text.markdown import clip
from pipeline.text.spec_text import is_edited, of_file
from pipeline.verification.evidence import Tried, gather_evidence
from pipeline.verification.regressions import own_name
from pipeline.verification.results import some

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
    changes = await context.repo.changes(base, pr.head)
    guard = await asyncio.to_thread(inspect, changes, await context.repo.files(base))
    verification = context.run.verification or Verification(pr.head_tree, ())
    tried = await gather_evidence(await prepare(context, context.run.head.tree), base)
    changed = _changed_tests(guard, verification)
    # The brief has the spec's files already, without the text that is hidden in them.
    built = await context.repo.overlay(
        pr.head, base, context.run.spec.frozen.files if context.run.spec.frozen else ()
    )
    diff = await context.repo.diff(base, built)
    evidence = await _review(context, clip(diff, DIFF_LIMIT), tried, changed)
    ci = tuple(
        (check.name, "red, as on the base" if check.red else check.result.value)
        for check in pr.checks
    )
    written = {change.path for change in changes if change.after and is_test_file(change.path)}
    unverified = (
        *_not_run(verification),
        *_test_doubts(tried, written, guard),
        *_not_heard(context, len(diff)),
    )
    unverified += await _edited_spec_files(context)
    receipt = Receipt(
        pr.head, evidence, changed, ci, unverified, _allowed(context, guard, verification)
    )
    return Reviewed(receipt, await _own_idle_tests(context, tried))


async def _edited_spec_files(context: Context) -> tuple[str, ...]:
    spec, head = context.run.spec.frozen, await context.repo.files(context.snapshot.head)
    texts = {path: of_file(head.get(path, b"")) for path in (spec.files if spec else ())}
    return tuple(spec_edited(path) for path, text in texts.items() if is_edited(spec, path, text))


async def _own_idle_tests(context: Context, tried: Tried) -> frozenset[str]:
    if not tried.passing_anyway:
        return frozenset()
    origin, head = [
        await context.repo.files(commit)
        for commit in (context.run.work.origin, context.snapshot.head)
    ]
    return await asyncio.to_thread(tried.idle_since, origin, head)


async def _review(
    context: Context, diff: str, tried: Tried, changed: Collection[ChangedTest]
) -> tuple[Evidence, ...]:
    criteria = context.run.spec.review.criteria if context.run.spec.review else ()
    jobs = [check.name for check in context.snapshot.checks if check.result is CiResult.PASSED]
    citable: dict[str, Collection[str]] = {"test": tried.proven, "ci": jobs}

    def check(agent: Agent, decision: ReviewDecision) -> None:
        if sorted(one.number for one in decision.criteria) != list(range(1, len(criteria) + 1)):
            raise ToolError(f"Judge each of the criteria 1 to {len(criteria)} once.")
        for one in (one for one in decision.criteria if one.met and one.evidence != "reading"):
            if idle := tried.passing_anyway.intersection(one.names):
                raise ToolError(
                    f"Criterion {one.number}: {some(idle)} passes without the change, so proves nothing."
                )
            if not one.names or set(one.names) - set(citable[one.evidence]):
                raise ToolError(
                    f"Criterion {one.number}: cite only what is listed, or give your reading as evidence."
                )

    doubts = list(_not_run(context.run.verification)) if context.run.verification else []
    facts = {"diff": diff, "tried": tried, "jobs": jobs, "changed": changed, "doubts": doubts}
    task = render(
        "briefs/self-verify.md", spec=spec_brief(context), unmet=context.run.head.unmet, **facts
    )
    decision = await ask(
        context, "self-verify", task, ReviewDecision, verdict(ReviewDecision, check), about=task
    )
    judged = sorted(decision.criteria, key=lambda one: one.number)
    return tuple(
        _evidence(criterion, one, tried) for criterion, one in zip(criteria, judged, strict=True)
    )


def _evidence(criterion: Criterion, one: Judgement, tried: Tried) -> Evidence:
    tests = set(one.names if one.evidence == "test" else ())
    proof = Proof.NEW_TEST if tests & tried.unloadable else Proof(one.evidence)
    return Evidence(
        criterion,
        one.met,
        proof,
        clip(one.note, 1500),
        tuple(one.names),
        bool(tests & tried.unfinished),
    )


def _changed_tests(guard: Verdict, verification: Verification) -> tuple[ChangedTest, ...]:
    """All of the pull request's, whoever made them. Of two entries for one test, the guard's says more."""
    weakened = (
        ChangedTest(found.path, found.subject, found.reason)
        for found in guard.findings
        if _is_of_test(found)
    )
    entries = (*verification.changed_tests, *guard.changed_tests, *weakened)
    return tuple({(test.path, own_name(test.name)): test for test in entries}.values())


def _is_of_test(found: Finding) -> bool:
    return is_test_file(found.path) and found.rule != Rule.SECRET


def _allowed(context: Context, guard: Verdict, verification: Verification) -> tuple[str, ...]:
    known = {
        found.id: f" {found.path}: {found.reason}"
        for found in (*guard.findings, *verification.findings)
    }
    return tuple(id + known.get(id, "") for id in sorted(context.run.orders.allowed))


def _not_run(verification: Verification) -> Iterator[str]:
    for check in verification.checks:
        if check.status is not CheckStatus.PASSED:
            yield f"`{check.command}`: {check.status}. {check.detail.partition(chr(10))[0]}"
        elif check.kind == "test" and check.tests_passed is None:
            yield f"`{check.command}` gave no report of its tests, so only its exit status is known."
        if check.flaky:
            yield f"These failed once, and passed when run again: {check.flaky}"
    if not any(check.kind == "test" for check in verification.checks):
        yield "No test command is known for this repository, so no test ran here."


def _test_doubts(tried: Tried, written: set[str], guard: Verdict) -> Iterator[str]:
    if tried.passing_anyway:
        yield f"These new tests pass without the change too: {some(tried.passing_anyway, 3)}"
    if tried.files and (idle := written - tried.files):
        yield f"No test ran here from {some(idle, 5)}."
    if guard.unread:
        yield f"The guard cannot read the language of {some(guard.unread, 5)}, and applied only its file-level rules."


def _not_heard(context: Context, diff_size: int) -> Iterator[str]:
    for criterion in context.run.head.unmet:
        yield f"An earlier review of this same commit found a criterion unmet: {criterion}"
    if all(check.result is CiResult.SKIPPED for check in context.snapshot.checks):
        yield "No CI ran on this commit."
    for name in sorted(
        context.run.one_offs.checks - {check.name for check in context.snapshot.checks}
    ):
        yield f"`{name}` ran on an earlier commit only, as no push starts its workflow."
    for bot in silent_bots(context.run, context.snapshot):
        yield f"The listed bot {bot} submitted no review of this commit in time."
    if diff_size > DIFF_LIMIT:
        yield "The diff was too long to give the reviewer whole."
