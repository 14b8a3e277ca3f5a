"""Stage 3: one fresh worker takes on the open tasks and feedback."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal

from pydantic import Field

from pipeline.actions import Implement, Implemented
from pipeline.engine.agent import Agent, Job
from pipeline.engine.catalog import DEFAULTS
from pipeline.engine.journal import Process
from pipeline.engine.recipes import render
from pipeline.engine.tools import (
    Arguments,
    Decision,
    HandOffDecision,
    Tool,
    ToolError,
    remote,
    tool,
    verdict,
)
from pipeline.errors import Blocked
from pipeline.facts import Candidate, Feedback, FeedbackStatus
from pipeline.ports.sandbox import SetUpFailed
from pipeline.stages.agent_runner import (
    changed_files,
    outline,
    run_worker,
    spec_brief,
    without_verdict,
)
from pipeline.stages.context import Context
from pipeline.environment.prepare import environment_for
from pipeline.stages.guard import manifest_findings
from pipeline.text.markdown import clip, commit_message


class FeedbackReply(Arguments):
    id: str
    outcome: Literal["fixed", "declined"]
    text: str = Field(
        description="For the reviewer: what you changed, or why not. The commit's id is added for you."
    )


class TaskComplete(Decision):
    """Finish the round, once the work is done and you have seen its tests pass."""

    tool = "task_complete"
    summary: str = Field(
        description="For the reviewer and the next round: what you did and what you checked. Short."
    )
    commit_message: str = Field("", description="Needed if you changed anything.")
    replies: list[FeedbackReply] = Field(
        [], description="One for each piece of feedback that you were given."
    )


async def implement(action: Implement, context: Context) -> Implemented:
    run, head = context.run, context.snapshot.head
    earlier = run.work.candidate or Candidate(head, run.head.tree, patch="", message="", at=0)
    start, _ = await context.start_tree(earlier)
    patch = await context.restore(earlier)
    id = f"implement-{run.work.generation}-{head[:8]}"
    environment = await _environment(context, await _installed(context, earlier, id))
    feedback = run.feedback.to_fix
    verdicts = (verdict(TaskComplete, partial(_check, feedback, patch)), verdict(HandOffDecision))
    job = Job(
        id,
        "implement",
        await _brief(context, earlier),
        partial(context.sandbox, start, environment),
        patch,
        [_install_tool(context, earlier, id), *verdicts],
        {task.id: render("briefs/task.md", task=task) for task in run.work.tasks}
        | {item.id: render("briefs/feedback.md", item=item, to_fix=True) for item in feedback},
        [skill.split()[0] for skill in run.orders.skills],
        DEFAULTS,
    )
    async with context.services.tool_servers(context.claim.address.repo) as granted:
        job = replace(job, tools=[*job.tools, *map(remote, granted)])
        process = await run_worker(context, job, [TaskComplete.tool, HandOffDecision.tool])
    if not process.verdict or process.verdict.tool == HandOffDecision.tool:
        reason = process.verdict.content["reason"] if process.verdict else without_verdict(process)
        unfinished = await _candidate(context, earlier, process, "")
        return Implemented(
            unfinished, clip(f"Handed off: {reason}", 2000), frozenset(), (), clip(reason, 4000)
        )
    done = TaskComplete.model_validate(process.verdict.content)
    replies = {reply.id: reply for reply in done.replies}
    return Implemented(
        await _candidate(context, earlier, process, done.commit_message),
        clip(done.summary, 2000),
        frozenset(process.heard),
        tuple(_settle(item, replies[item.id]) for item in feedback if item.id in replies),
    )


def _check(
    feedback: tuple[Feedback, ...], patch_before: bytes, agent: Agent, done: TaskComplete
) -> None:
    if missing := {item.id for item in feedback} & agent.process.heard - {
        reply.id for reply in done.replies
    }:
        raise ToolError(f"Add an entry to replies for: {', '.join(sorted(missing))}.")
    if not agent.sandbox.patch and any(reply.outcome == "fixed" for reply in done.replies):
        raise ToolError(
            "You call feedback fixed, but nothing has changed. Make the change, or decline and say why."
        )
    if agent.sandbox.patch and not patch_before and not done.commit_message.strip():
        raise ToolError("Give a commit_message.")


def _settle(item: Feedback, reply: FeedbackReply) -> Feedback:
    return replace(
        item,
        status=FeedbackStatus.FIXING if reply.outcome == "fixed" else FeedbackStatus.DECLINED,
        reply=clip(reply.text, 4000),
    )


async def _candidate(
    context: Context, earlier: Candidate, process: Process, message: str
) -> Candidate | None:
    tree = await _patched(context, earlier, process.patch)
    if tree == context.run.head.tree and not earlier.merging:
        return None
    message = earlier.message if earlier.merging else commit_message(message or earlier.message)
    name = await context.keep_patch(process.patch)
    requests = earlier.requests | {item.id for item in context.run.feedback.to_fix}
    return replace(
        earlier, tree=tree, patch=name, message=message, at=int(process.last.at), requests=requests
    )


async def _patched(context: Context, earlier: Candidate, patch: bytes) -> str:
    start, _ = await context.start_tree(earlier)
    if tree := await context.repo.apply(start, patch):
        return tree
    raise Blocked("The sandbox returned a patch that does not apply.")


async def _installed(context: Context, earlier: Candidate, worker: str) -> Candidate | None:
    """The unpushed change whose dependencies the worker should have. One that resumes keeps what it has installed."""
    if (patch := await context.get(f"installed/{worker}")) is not None:
        return replace(earlier, tree=await _patched(context, earlier, patch))
    return context.run.work.candidate


async def _environment(context: Context, change: Candidate | None) -> str:
    """With the unpushed change's dependencies, if the guard passes them and they install; else with the head's."""
    if change and not await manifest_findings(context, change):
        with suppress(SetUpFailed):
            return await environment_for(context, change.tree)
    try:
        return await environment_for(context, context.snapshot.head)
    except SetUpFailed as error:
        raise Blocked(f"Setting up the repository failed.\n{error}") from error


def _install_tool(context: Context, earlier: Candidate, worker: str) -> Tool:
    @tool
    async def dependencies_install(agent: Agent) -> str:
        """Install dependencies again, after you have changed a manifest such as pyproject.toml or package.json."""
        patch = agent.sandbox.patch
        candidate = replace(earlier, tree=await _patched(context, earlier, patch))
        if findings := await manifest_findings(context, candidate):
            raise ToolError(
                "The guard refuses this, so nothing was installed.\n"
                + "\n".join(map(str, findings))
            )
        try:
            environment = await environment_for(context, candidate.tree)
        except SetUpFailed as error:
            raise ToolError(f"Set-up failed.\n{error}") from error
        await context.put(f"installed/{worker}", patch)
        await agent.sandbox.aclose()
        agent.open_sandbox = partial(
            context.sandbox, (await context.start_tree(earlier))[0], environment
        )
        agent.sandbox = agent.open_sandbox(patch)
        return "Installed. Your changes are kept; files that were not part of them are gone."

    return dependencies_install


async def _brief(context: Context, earlier: Candidate) -> str:
    run = context.run
    return render(
        "briefs/implement.md",
        spec=spec_brief(context),
        tests_to_change=run.permits.tests - run.head.idle_tests,
        idle_tests=run.head.idle_tests,
        checks=run.profile.checks(),
        changed=await changed_files(context),
        files=outline(await context.repo.files(context.snapshot.head)),
        subjects=await context.repo.subjects(context.snapshot.base, 5),
        notes=run.work.notes,
        pointers=run.spec.review.pointers if run.spec.review and not run.work.notes else "",
        unpushed=earlier.message.strip(),
    )
