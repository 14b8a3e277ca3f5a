"""Stage 5: push what the guard approves, and keep the change abreast of other people's."""

from dataclasses import replace

from guardrails.guard import Approved
from pipeline.actions import Carry, Delayed, End, MergeBase, Push, Pushed, Recast, Refused
from pipeline.facts import Candidate, Cause, Task
from pipeline.messages import stops
from pipeline.run import State
from pipeline.stages.context import Context
from pipeline.stages.guarding import judge_candidate
from pipeline.text import commit_message


async def push(action: Push, context: Context) -> Pushed | Refused | End:
    candidate = action.candidate
    approved = await judge_candidate(context, candidate)
    if not isinstance(approved, Approved):
        return Refused(approved)
    start, conflicts = await context.start_tree(candidate)
    changed = [*conflicts, *await context.repo.changed_paths(start, candidate.tree)]
    if not context.snapshot.may_edit_workflows and any(path.startswith(".github/workflows/") for path in changed):
        return End(State.NEEDS_HUMAN, stops.workflow_edit(await context.repo.diff(start, candidate.tree)))
    return Pushed(await context.pr.push(context.snapshot, candidate, approved))


async def carry(action: Carry, context: Context) -> Recast:
    head = context.snapshot.head
    tree = await context.repo.apply(head, await context.get(action.candidate.patch) or b"")
    return Recast(replace(action.candidate, parent=head, tree=tree) if tree else None)


async def merge_base(action: MergeBase, context: Context) -> Recast | Delayed:
    pr = context.snapshot
    if await context.fork_point() == pr.base:
        return Delayed("GitHub still shows a conflict that is gone")
    tree, conflicts = await context.repo.merge(pr.head, pr.base)
    message = commit_message(f"Merge branch '{pr.base_branch}' into {pr.branch}")
    at = int(context.services.clock.now())
    candidate = Candidate(pr.head, tree, await context.keep_patch(b""), message, at, merging=pr.base)
    text = (
        f"{pr.base_branch} has been merged in, with conflicts in: {', '.join(conflicts)}. "
        "In each, this pull request's side comes first. Keep the intent of both sides."
    )
    return Recast(candidate, (Task("conflict", Cause.CONFLICT, text),) if conflicts else ())
