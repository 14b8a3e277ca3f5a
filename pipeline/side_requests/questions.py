"""`/frankie ask` and `/frankie review`: a worker reads and runs the code, and changes nothing."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import TypeVar

from pydantic import Field
from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

from pipeline.engine.job import Job
from pipeline.engine.recipes import render
from pipeline.engine.tools import Arguments, Decision, verdict
from pipeline.environment.prepare import environment_for
from pipeline.hashing import digest
from pipeline.messages import side_requests as messages
from pipeline.ports.sandbox import SetUpFailed
from pipeline.profile.detect import profile
from pipeline.run import Post, Run
from pipeline.run.outbox import LineComment
from pipeline.run.side_requests import SideRequest
from pipeline.run.work import WorkState
from pipeline.side_requests.lessons import lessons_brief, recall
from pipeline.stages.agent_runner import decision_of
from pipeline.stages.context import Context
from pipeline.text.markdown import clip

DIFF_LIMIT = 120_000
DESCRIPTION_LIMIT = 30_000

D = TypeVar("D", bound=Decision)


class AnswerDecision(Decision):
    """Give the answer. It is posted as it stands."""

    tool = "question_answer"
    answer: str = Field(min_length=1, max_length=6000)


class ReviewComment(Arguments):
    path: str
    line: int = Field(description="In the new version of the file.")
    text: str = Field(max_length=2000, description="What goes wrong, and for what input.")


class CommentsDecision(Decision):
    """Give your findings. They are posted as one review, which neither approves nor blocks."""

    tool = "findings_post"
    summary: str = Field(max_length=3000, description="What you checked and ran, and your view.")
    findings: list[ReviewComment] = Field([], max_length=20)


async def answer(request: SideRequest, context: Context) -> Post:
    decision = await _consult(request, context, "ask", AnswerDecision)
    return request.reply(messages.answer(request, decision.answer))


async def review(request: SideRequest, context: Context) -> Post:
    """One review. GitHub takes a comment only on a line of the diff, so the rest go in its body."""
    decision = await _consult(request, context, "pr-review", CommentsDecision)
    shown = lines_in_diff(await _diff(context))
    findings = [LineComment(one.path, one.line, one.text) for one in decision.findings]
    inline = [one for one in findings if (one.path, one.line) in shown]
    elsewhere = [one for one in findings if one not in inline]
    return Post(
        f"answer-{request.id}",
        messages.review(request, decision.summary, elsewhere),
        reviewed_commit=context.snapshot.head,
        line_comments=tuple(map(messages.line_comment, inline)),
    )


def lines_in_diff(diff: str) -> set[tuple[str, int]]:
    """Each path and line of the new version that the diff shows."""
    try:
        files = PatchSet(diff)
    except UnidiffParseError:
        return set()
    lines: set[tuple[str, int]] = set()
    for file in files:
        for hunk in file:
            end = hunk.target_start + hunk.target_length
            lines.update((file.path, line) for line in range(hunk.target_start, end))
    return lines


async def _consult(request: SideRequest, context: Context, recipe: str, kind: type[D]) -> D:
    pr = context.snapshot
    context = await _apart_from_the_build(context)
    environment = await _environment(context)
    diff = clip(await _diff(context), DIFF_LIMIT)
    description = clip("\n\n".join(part.text for part in pr.documents), DESCRIPTION_LIMIT)
    task = render(
        "briefs/side-request.md",
        request=request,
        description=description,
        diff=diff,
        checks=context.run.profile.checks() if environment else (),
        lessons=lessons_brief(await recall(context, f"{request.text} {description} {diff}")),
    )
    open_head = partial(context.sandbox, pr.head, environment)
    job = Job(f"{recipe}-{digest(request.id, pr.head)[:8]}", recipe, task, open_head)
    return await decision_of(context, replace(job, tools=[verdict(kind)]), kind)


async def _apart_from_the_build(context: Context) -> Context:
    """A context with the default branch's plan, and nothing of a build that may be under way."""
    pr = context.snapshot
    plan = await asyncio.to_thread(profile, await context.repo.files(pr.default_head))
    run = Run(profile=plan, work=WorkState(origin=pr.head))
    return replace(context, run=run, report=_report_nothing)


async def _environment(context: Context) -> str | None:
    """Install the dependencies, if they can be. Set-up has a network, so it never sees a fork."""
    pr = context.snapshot
    if pr.is_fork:
        trusted = replace(pr, head=pr.default_head, base=pr.default_head)
        run = replace(context.run, work=WorkState(origin=pr.default_head))
        context = replace(context, snapshot=trusted, run=run)
    try:
        return await environment_for(context, context.snapshot.head)
    except SetUpFailed:
        return None


async def _diff(context: Context) -> str:
    pr = context.snapshot
    return await context.repo.diff(await context.repo.merge_base(pr.base, pr.head), pr.head)


async def _report_nothing(outcome: object) -> None:
    """The sticky comment shows the build's progress alone."""
