"""On an issue whose spec has passed: open its pull request, and pass commands on to that."""

from dataclasses import replace

from pipeline.actions import Forward, Forwarded, OpenPullRequest, PullRequestOpened
from pipeline.facts import Candidate
from pipeline.ports.pull_request import NewPullRequest
from pipeline.ports.store import RunKey, Signal
from pipeline.stages.commits import final_message
from pipeline.stages.context import Context
from pipeline.stages.issue_origin import IssueOrigin, keep_origin
from pipeline.text.spec_text import freeze, source_text


async def open_pull_request(action: OpenPullRequest, context: Context) -> PullRequestOpened:
    issue = context.snapshot
    spec = context.run.spec
    assert spec.frozen and spec.review
    number = context.claim.lease.key.number
    name = issue.documents[0].name
    text = source_text(spec.frozen, name)
    title = text.partition("\n")[0].removeprefix("# ").strip() or f"Issue {number}"
    empty = Candidate(issue.head, issue.head_tree, "", f"Begin work on issue {number}\n", 0)
    draft = NewPullRequest(
        branch=f"frankie/issue-{number}",
        title=title,
        body=f"Closes #{number}.",
        message=await final_message(context, empty),
    )
    opened = await context.pr.open_draft(issue, draft)
    whole = freeze({"the pull request": f"# {title}\n\n{draft.body}", name: text})
    origin = IssueOrigin(name, text, whole, spec.review, context.run.lessons)
    await keep_origin(context, opened, origin)
    return PullRequestOpened(opened)


async def forward(action: Forward, context: Context) -> Forwarded:
    """A request that is stored twice, as after a crash, still acts once."""
    here = context.claim.address
    there = replace(here, key=RunKey(here.key.repo_id, action.number))
    for request in action.requests:
        signal = Signal(there, request=request, creates=True)
        await context.services.store.signal(signal, context.services.clock.now())
    return Forwarded(frozenset(request.id for request in action.requests))
