"""Stage 5: push what the guard approves, and keep the change abreast of other people's."""

from dataclasses import replace

from guardrails.guard import Approved
from pipeline.actions import (
    CandidateUpdated,
    Delayed,
    End,
    GuardRefused,
    MergeBase,
    Push,
    Pushed,
    RebaseCandidate,
)
from pipeline.facts import Candidate, Cause, Task
from pipeline.messages import stops
from pipeline.run import State
from pipeline.stages.context import Context
from pipeline.stages.guard import judge_candidate
from pipeline.text.commit_message import commit_message, in_convention


async def push(action: Push, context: Context) -> Pushed | GuardRefused | End:
    candidate, pr, repo = action.candidate, context.snapshot, context.repo
    approved = await judge_candidate(context, candidate)
    if not isinstance(approved, Approved):
        return GuardRefused(approved)
    start, conflicts = await context.start_tree(candidate)
    changed = [*conflicts, *await repo.changed_paths(start, candidate.tree)]
    workflows = [path for path in changed if path.startswith(".github/workflows/")]
    if workflows and not pr.may_edit_workflows:
        edited = await repo.overlay(pr.head, candidate.tree, workflows)
        return End(
            State.NEEDS_HUMAN,
            stops.workflow_edit((await repo.patch(pr.head, edited)).decode(errors="replace")),
        )
    if not candidate.merging:
        candidate = replace(
            candidate, message=in_convention(candidate.message, await repo.subjects(pr.base, 20))
        )
    return Pushed(await context.pr.push(pr, candidate, approved))


async def carry(action: RebaseCandidate, context: Context) -> CandidateUpdated:
    candidate, pr = action.candidate, context.snapshot
    tree = not candidate.merging and await context.repo.carry(
        pr.head, await context.get(candidate.patch) or b""
    )
    if not tree or tree == pr.head_tree:
        return CandidateUpdated(None)
    patch = await context.keep_patch(await context.repo.patch(pr.head, tree))
    return CandidateUpdated(replace(candidate, parent=pr.head, tree=tree, patch=patch))


async def merge_base(action: MergeBase, context: Context) -> CandidateUpdated | Delayed:
    pr = context.snapshot
    if await context.fork_point() == pr.base:
        return Delayed("GitHub still shows a conflict that is gone")
    tree, conflicts = await context.repo.merge(pr.head, pr.base)
    message = commit_message(f"Merge branch '{pr.base_branch}' into {pr.branch}")
    at = int(context.services.clock.now())
    candidate = Candidate(
        pr.head, tree, await context.keep_patch(b""), message, at, merging=pr.base
    )
    text = (
        f"{pr.base_branch} has been merged in, with conflicts in: {', '.join(conflicts)}. "
        "In each, this pull request's side comes first. Keep the intent of both sides."
    )
    return CandidateUpdated(
        candidate, (Task("conflict", Cause.CONFLICT, text),) if conflicts else ()
    )
