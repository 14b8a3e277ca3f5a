"""Stage 3: one fresh worker, the builder, takes on the open tasks and feedback."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal

from pydantic import Field

from pipeline.actions import Implement, Implemented
from pipeline.engine.catalog import DEFAULTS
from pipeline.engine.job import Job
from pipeline.engine.journal import Process
from pipeline.engine.recipes import render
from pipeline.engine.tools import (
    Arguments,
    Decision,
    HandOffDecision,
    ToolContext,
    ToolError,
    remote,
    verdict,
)
from pipeline.environment.prepare import prepare
from pipeline.examination.facts import Dispute
from pipeline.facts import Candidate, Feedback, FeedbackStatus
from pipeline.ports.sandbox import Sandbox, SetUpFailed
from pipeline.run import Run
from pipeline.run.feedback import batch
from pipeline.stages.agent_runner import (
    changed_files,
    outline,
    run_worker,
    spec_and_lessons,
    without_verdict,
)
from pipeline.stages.before_and_after import offers_browser
from pipeline.stages.builder_environment import builder_environment, patched_tree
from pipeline.stages.commits import obstacle_to_commit, staged, unstorable_files
from pipeline.stages.conflicts import conflict_tools
from pipeline.stages.context import Context
from pipeline.stages.dependency_tools import dependency_tools
from pipeline.stages.examiner import examiner_beside
from pipeline.stages.history import changes_by_others, pull_request_diff, unpushed_diff
from pipeline.stages.plan_sandbox import PlanSandbox
from pipeline.text.commit_message import commit_message
from pipeline.text.markdown import clip
from pipeline.verification.base_run import begin_base_run


class FeedbackReply(Arguments):
    id: str
    outcome: Literal["fixed", "declined"]
    text: str = Field(
        description="For the reviewer: what you changed, or why not. "
        "The commit's id is added for you."
    )


class DisputedTest(Arguments):
    test: str = Field(description="Its name, as you were given it.")
    argument: str = Field(description="Why the spec does not require what it asserts.")


class RoundComplete(Decision):
    """Finish the round, once the work is done and you have seen its tests pass."""

    tool = "task_complete"
    summary: str = Field(
        description="For the reviewer and the next round: what you did and what you checked. Short."
    )
    commit_message: str = Field("", description="Needed if you changed anything.")
    replies: list[FeedbackReply] = Field(
        [], description="One for each piece of feedback that you were given."
    )
    disputes: list[DisputedTest] = Field(
        [], description="Failing tests of the examiner's that you hold to be wrong."
    )


async def implement(action: Implement, context: Context) -> Implemented:
    run = context.run
    no_change = Candidate(context.snapshot.head, run.head.tree, patch="", message="", at=0)
    earlier = run.work.candidate or no_change
    feedback = batch(run.feedback.to_fix)
    inbox = _inbox(run, feedback)  # What fails on the base is added once it is known.
    job = await _job(context, earlier, inbox)
    tool_servers = context.services.tool_servers(context.claim.address.repo)
    builder_done = asyncio.Event()
    async with examiner_beside(context), tool_servers as granted:
        with suppress(SetUpFailed):
            checks = await prepare(context, context.snapshot.head)
            await begin_base_run(checks, inbox, builder_done)
        job = replace(job, tools=[*job.tools, *map(remote, granted)])
        process = await run_worker(context, job, [RoundComplete.tool, HandOffDecision.tool])
        builder_done.set()

    if not process.verdict or process.verdict.tool == HandOffDecision.tool:
        reason = process.verdict.content["reason"] if process.verdict else without_verdict(process)
        unfinished = await _candidate(context, earlier, process, message="")
        summary = clip(f"Handed off: {reason}", 2000)
        return Implemented(unfinished, summary, frozenset(), (), hand_off=clip(reason, 4000))
    done = RoundComplete.model_validate(process.verdict.content)
    candidate = await _candidate(context, earlier, process, done.commit_message)
    obstacle = await obstacle_to_commit(context, candidate) if candidate else ""
    if obstacle:
        return Implemented(
            candidate, clip(done.summary, 2000), frozenset(), (), hand_off=clip(obstacle, 4000)
        )
    replies = {reply.id: reply for reply in done.replies}
    answered = [_answered(item, replies[item.id]) for item in feedback if item.id in replies]
    return Implemented(
        candidate,
        clip(done.summary, 2000),
        frozenset(process.heard),
        tuple(answered),
        disputes=_disputes(run, done),
    )


def _inbox(run: Run, feedback: tuple[Feedback, ...]) -> dict[str, str]:
    inbox = {task.id: render("briefs/task.md", task=task) for task in run.work.tasks}
    for item in feedback:
        inbox[item.id] = render("briefs/feedback.md", item=item, to_fix=True)
    return inbox


async def _job(context: Context, earlier: Candidate, inbox: dict[str, str]) -> Job:
    run = context.run
    worker = f"implement-{run.work.generation}-{context.snapshot.head[:8]}"
    start, _ = await context.start_tree(earlier)
    patch = await context.restore(earlier)
    await builder_environment(context, earlier, worker)  # If it fails, no model call is wasted.

    async def open_sandbox(patch: bytes) -> Sandbox:
        return context.sandbox(start, await builder_environment(context, earlier, worker), patch)

    return Job(
        worker,
        "implement",
        await _brief(context, earlier),
        partial(PlanSandbox, context, open_sandbox, inbox),
        patch,
        tools=[
            *dependency_tools(context, earlier, worker),
            *await conflict_tools(context, earlier),
            verdict(RoundComplete, partial(_check_round, context, earlier, patch)),
            verdict(HandOffDecision),
        ],
        inbox=inbox,
        skills=[skill.split()[0] for skill in run.orders.skills],
        defaults=(*DEFAULTS, "browser") if await offers_browser(context) else DEFAULTS,
    )


async def _check_round(
    context: Context,
    earlier: Candidate,
    patch_before: bytes,
    tool_context: ToolContext,
    done: RoundComplete,
) -> None:
    _check(context.run, patch_before, tool_context, done)
    tree = await patched_tree(context, earlier, tool_context.workspace.patch)
    unstorable = await unstorable_files(context, replace(earlier, tree=tree))
    if unstorable:
        raise ToolError(f"{unstorable} Undo that, or call hand_off if the work needs it.")


def _check(run: Run, patch_before: bytes, tool_context: ToolContext, done: RoundComplete) -> None:
    patch = tool_context.workspace.patch
    given = {item.id for item in batch(run.feedback.to_fix)} & tool_context.process.heard
    unanswered = given - {reply.id for reply in done.replies}
    if unanswered:
        raise ToolError(f"Add an entry to replies for: {', '.join(sorted(unanswered))}.")
    if not patch and any(reply.outcome == "fixed" for reply in done.replies):
        raise ToolError(
            "You call feedback fixed, but nothing has changed. "
            "Make the change, or decline and say why."
        )
    if patch and not patch_before and not done.commit_message.strip():
        raise ToolError("Give a commit_message.")
    disputable = run.examination.disputable
    if any(disputed.test not in disputable for disputed in done.disputes):
        raise ToolError(
            f"You may dispute: {', '.join(disputable) or 'nothing'}. A test that has had its "
            "ruling stands: make it pass, or call hand_off."
        )


def _disputes(run: Run, done: RoundComplete) -> tuple[Dispute, ...]:
    arguments = {disputed.test: clip(disputed.argument, 2000) for disputed in done.disputes}
    tests = run.examination.disputable.values()
    return tuple(Dispute(test, arguments[test.name]) for test in tests if test.name in arguments)


def _answered(item: Feedback, reply: FeedbackReply) -> Feedback:
    status = FeedbackStatus.FIXING if reply.outcome == "fixed" else FeedbackStatus.DECLINED
    return replace(item, status=status, reply=clip(reply.text, 4000))


async def _candidate(
    context: Context, earlier: Candidate, process: Process, message: str
) -> Candidate | None:
    """The change that the builder has left, or None if its workspace is as the head."""
    tree = await patched_tree(context, earlier, process.patch)
    given = {item.id for item in batch(context.run.feedback.to_fix)}
    candidate = replace(
        earlier,
        tree=tree,
        message=earlier.message if earlier.merging else commit_message(message or earlier.message),
        at=int(process.last.at),
        requests=earlier.requests | given,
    )
    candidate = await staged(context, candidate)
    is_empty = candidate.tree == context.run.head.tree and not earlier.merging
    return None if is_empty else candidate


async def _brief(context: Context, earlier: Candidate) -> str:
    run = context.run
    review = run.spec.review
    return render(
        "briefs/implement.md",
        spec=spec_and_lessons(context),
        tests_to_change=run.spec.tests_to_change,
        idle_tests=run.head.idle_tests,
        checks=context.plan.checks(),
        changed=await changed_files(context),
        diff=await pull_request_diff(context),
        by_others=await changes_by_others(context),
        base_branch=context.snapshot.base_branch,
        stale=run.spec.frozen.notes if run.spec.frozen else (),
        files=outline(await context.repo.files(context.snapshot.head)),
        subjects=await context.repo.subjects(context.snapshot.base, 5),
        notes=run.work.notes,
        pointers=review.pointers if review and not run.work.notes else "",
        unpushed=earlier.message.strip(),
        unpushed_diff=await unpushed_diff(context, earlier),
    )
