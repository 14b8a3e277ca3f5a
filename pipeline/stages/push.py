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
from pipeline.stages.commits import final_message, obstacle_to_commit, staged
from pipeline.stages.conflicts import conflict_task
from pipeline.stages.context import Context
from pipeline.stages.guard import judge_candidate
from pipeline.text.commit_message import commit_message


async def push(action: Push, context: Context) -> Pushed | GuardRefused | End:
    candidate = action.candidate
    approved = await judge_candidate(context, candidate)
    if not isinstance(approved, Approved):
        return GuardRefused(approved)
    obstacle = await obstacle_to_commit(context, candidate)
    if obstacle:
        return End(State.NEEDS_HUMAN, stops.handed_off(obstacle))
    workflow_edit = await _forbidden_workflow_edit(context, candidate)
    if workflow_edit is not None:
        return End(State.NEEDS_HUMAN, stops.workflow_edit(workflow_edit))
    candidate = replace(candidate, message=await final_message(context, candidate))
    await context.keep_diff(candidate.tree)
    return Pushed(await context.pr.push(context.snapshot, candidate, approved))


async def _forbidden_workflow_edit(context: Context, candidate: Candidate) -> str | None:
    """The candidate's patch to workflows, if it has one and the App may not push that."""
    pr = context.snapshot
    repo = context.repo
    if pr.may_edit_workflows:
        return None
    start, conflicts = await context.start_tree(candidate)
    changed = conflicts + await repo.changed_paths(start, candidate.tree)
    workflows = [path for path in changed if path.startswith(".github/workflows/")]
    if not workflows:
        return None
    edited = await repo.overlay(pr.head, candidate.tree, workflows)
    patch = await repo.patch(pr.head, edited)
    return patch.decode(errors="replace")


async def carry(action: RebaseCandidate, context: Context) -> CandidateUpdated:
    """Move the unpushed change onto the new head, or drop it if it does not fit or is there."""
    candidate = action.candidate
    pr = context.snapshot
    if candidate.merging:
        return CandidateUpdated(None)
    patch = await context.get(candidate.patch) or b""
    tree = await context.repo.carry(pr.head, patch)
    if not tree:
        return CandidateUpdated(None)
    moved = await staged(context, replace(candidate, parent=pr.head, tree=tree))
    return CandidateUpdated(moved if moved.tree != pr.head_tree else None)


async def merge_base(action: MergeBase, context: Context) -> CandidateUpdated | Delayed:
    """Merge the base in, and give any conflicts to the builder."""
    pr = context.snapshot
    if await context.fork_point() == pr.base:
        return Delayed("GitHub still shows a conflict that is gone")
    tree, conflicts = await context.repo.merge(pr.head, pr.base)
    candidate = Candidate(
        parent=pr.head,
        tree=tree,
        patch=await context.keep_patch(b""),
        message=commit_message(f"Merge branch '{pr.base_branch}' into {pr.branch}"),
        at=int(context.services.clock.now()),
        merging=pr.base,
    )
    if not conflicts:
        return CandidateUpdated(candidate)
    text = await conflict_task(context, candidate, conflicts)
    return CandidateUpdated(candidate, (Task("conflict", Cause.CONFLICT, text),))
