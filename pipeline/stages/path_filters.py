"""Find out which workflows the last push did not start, so that their jobs are not awaited."""

import asyncio

from guardrails.ci.triggers import filtered_out
from pipeline.actions import PathFiltersRead, ReadPathFilters
from pipeline.stages.context import Context

PUSHED_COMMITS = 50  # How far back the head from before a push is looked for.


async def read_path_filters(action: ReadPathFilters, context: Context) -> PathFiltersRead:
    pr = context.snapshot
    before = context.run.head.previous
    # After a force-push the old head is gone, and what GitHub compared cannot be told.
    recent = await context.repo.log(pr.head, PUSHED_COMMITS)
    if before not in [commit.id for commit in recent]:
        return PathFiltersRead(pr.head, frozenset())
    changed = await context.repo.changed_paths(before, pr.head)
    files = await context.repo.files(pr.head)
    return PathFiltersRead(pr.head, await asyncio.to_thread(filtered_out, files, changed))
