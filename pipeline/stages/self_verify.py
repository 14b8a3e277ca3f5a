"""Stage 7: gather the evidence, have the reviewer judge it, and write the receipt."""

import asyncio
from collections.abc import Collection, Iterator, Sequence

from guardrails.integrity import inspect
from guardrails.integrity.paths import is_test_file
from guardrails.integrity.rules import Rule
from guardrails.verdict import ChangedTest, FileChange, Verdict
from pipeline.actions import NewTestsSkipped, Reviewed, SelfVerify
from pipeline.engine.recipes import render
from pipeline.environment.prepare import prepare
from pipeline.examination.ranking import strongest
from pipeline.examination.runs import on_base
from pipeline.examination.untouched import untouched_files
from pipeline.facts import CheckStatus, Problem, Receipt, Verification
from pipeline.messages import doubts
from pipeline.messages.notices import spec_edited
from pipeline.run import Run
from pipeline.stages.agent_runner import spec_and_lessons
from pipeline.stages.before_and_after import published_pictures
from pipeline.stages.comprehend import edited_spec_files
from pipeline.stages.conflicts import recorded_choices
from pipeline.stages.context import Context
from pipeline.stages.edit_rulings import with_rulings
from pipeline.stages.reviewer import Reviewer
from pipeline.text.markdown import clip
from pipeline.verification.evidence import Tried, gather_evidence
from pipeline.verification.regressions import own_name
from pipeline.verification.results import shown

DIFF_LIMIT = 120_000


async def self_verify(action: SelfVerify, context: Context) -> Reviewed | NewTestsSkipped:
    run = context.run
    head = context.snapshot.head
    base = await context.fork_point()
    await context.keep_diff(run.head.tree)  # The head may be a person's.
    checks = await prepare(context, run.head.tree)
    tried = await gather_evidence(checks, base)
    skipped = await _own_skipped_tests(context, tried) - run.reviews.skipped_tests
    if skipped:
        return NewTestsSkipped(head, skipped)

    changes = await context.repo.changes(base, head)
    guard = await asyncio.to_thread(inspect, changes, await context.repo.files(base))
    guard = await with_rulings(context, guard)
    changed_tests = _changed_tests(guard, _verification(run))
    diff = await _diff(context, base)
    reviewer = Reviewer(context, checks, on_base(checks, base), tried)
    earlier = await reviewer.earlier_problems()
    decision = await reviewer.decide(_brief(reviewer, diff, changed_tests, earlier))
    problems = await reviewer.problems(earlier, decision)

    examination = run.examination
    result = examination.result if examination.has_passed(run.head.tree) else None
    judged = await reviewer.evidence(decision)
    evidence = [strongest(one, examination.exam, result) for one in judged]
    unverified = [
        *_doubts(reviewer, changes, guard),
        *doubts.about_review(run, diff_was_cut=len(diff) > DIFF_LIMIT),
        *map(spec_edited, await edited_spec_files(context)),
        *await recorded_choices(context),
    ]
    receipt = Receipt(
        head,
        tuple(evidence),
        changed_tests,
        unverified=tuple(unverified),
        allowed=_allowed(run, guard),
        summary=clip(decision.summary.strip() or run.reviews.overview, 1500),
        risks=tuple(clip(risk, 600) for risk in decision.risks),
        remarks=tuple(clip(remark, 600) for remark in decision.remarks),
        pictures=await published_pictures(context),
        concerns=tuple(doubts.concerns(problems)),
        examination=tuple(doubts.of_examination(examination) if result else ()),
    )
    return Reviewed(receipt, await _own_idle_tests(context, tried), tuple(problems))


async def _diff(context: Context, base: str) -> str:
    """Without the spec's files: the brief has those already, less any text hidden in them."""
    spec = context.run.spec.frozen
    built = await context.repo.overlay(context.snapshot.head, base, spec.files if spec else ())
    return await context.repo.diff(base, built)


def _brief(
    reviewer: Reviewer, diff: str, changed_tests: Collection[ChangedTest], earlier: list[Problem]
) -> str:
    context = reviewer.context
    run = context.run
    jobs = {check.name for check in context.snapshot.checks if not check.red}
    return render(
        "briefs/self-verify.md",
        spec=spec_and_lessons(context),
        diff=clip(diff, DIFF_LIMIT),
        checks=reviewer.head.profile.checks(),
        doubts=list(doubts.about_checks(_verification(run))),
        earlier=earlier,
        is_same_commit=bool(run.head.unmet),
        answer=run.work.notes[-1] if run.work.notes else "",
        changed=changed_tests,
        tried=reviewer.tried,
        jobs=sorted(jobs | run.head.expected or set(run.profile.test_jobs))[:100],
    )


def _doubts(reviewer: Reviewer, changes: Sequence[FileChange], guard: Verdict) -> Iterator[str]:
    run = reviewer.context.run
    tried = reviewer.tried
    verification = _verification(run)
    yield from doubts.about_checks(verification)

    is_on = bool(reviewer.context.snapshot.limits.examiner_share)
    yield from doubts.about_examination(run, is_on)

    result = run.examination.result
    exam_shows = is_on and result and any(not test.passes_on_base for test in result.passed)
    written = {change.path for change in changes if change.after is not None}
    unrun = set(filter(is_test_file, written)) - tried.files if tried.files else set()
    any_fails_without = bool(tried.proven or exam_shows)
    yield from doubts.about_tests(any_fails_without, tried.skipped, tried.passing_anyway, unrun)

    ran = {one.command for one in verification.checks if one.status is not CheckStatus.NOT_RUN}
    steps = [step for _, step in reviewer.head.profile.checks() if shown(step) in ran]
    yield from doubts.about_files(untouched_files(written, steps, tried.files), guard)


def _verification(run: Run) -> Verification:
    return run.verification or Verification(run.head.tree, ())


async def _own_skipped_tests(context: Context, tried: Tried) -> frozenset[str]:
    """The new tests that do not run, in files that Frankie has changed."""
    if not tried.skipped:
        return frozenset()
    own = await context.repo.changed_paths(context.run.work.origin, context.snapshot.head)
    # Go, Rust and Java's reports name no file.
    return frozenset(
        name for name, file in tried.skipped.items() if file in own or (own and not file)
    )


async def _own_idle_tests(context: Context, tried: Tried) -> frozenset[str]:
    if not tried.passing_anyway:
        return frozenset()
    origin = await context.repo.files(context.run.work.origin)
    head = await context.repo.files(context.snapshot.head)
    return await asyncio.to_thread(tried.idle_since, origin, head)


def _changed_tests(guard: Verdict, verification: Verification) -> tuple[ChangedTest, ...]:
    """All of the pull request's, whoever made them. Of two entries, the one that says more wins."""
    weakened = [
        ChangedTest(found.path, found.subject, found.reason)
        for found in guard.findings
        if is_test_file(found.path) and found.rule != Rule.SECRET
    ]
    entries = [*verification.changed_tests, *guard.changed_tests, *weakened]
    entries.sort(key=lambda test: bool(test.before or test.after))
    return tuple({(test.path, own_name(test.name)): test for test in entries}.values())


def _allowed(run: Run, guard: Verdict) -> tuple[str, ...]:
    findings = (*guard.findings, *_verification(run).findings)
    known = {found.id: f" {found.path}: {found.reason}" for found in findings}
    return tuple(id + known.get(id, "") for id in sorted(run.orders.allowed))
