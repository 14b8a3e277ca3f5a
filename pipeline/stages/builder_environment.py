"""The dependencies that the builder works with."""

from contextlib import suppress
from dataclasses import replace

from pipeline.environment import causes
from pipeline.environment.prepare import environment_for
from pipeline.errors import Blocked
from pipeline.facts import Candidate
from pipeline.ports.sandbox import SetUpFailed
from pipeline.stages.context import Context
from pipeline.stages.guard import manifest_findings


async def builder_environment(context: Context, earlier: Candidate, worker: str) -> str:
    """The unpushed change's dependencies if they pass the guard and install, or else the head's."""
    change = await _installed_change(context, earlier, worker)
    if change and not await manifest_findings(context, change):
        with suppress(SetUpFailed):
            return await environment_for(context, change.tree)
    try:
        return await environment_for(context, context.snapshot.head)
    except SetUpFailed as error:
        raise Blocked(causes.explained(error)) from error


async def patched_tree(context: Context, earlier: Candidate, patch: bytes) -> str:
    """The tree that the builder's workspace holds."""
    start, _ = await context.start_tree(earlier)
    tree = await context.repo.apply(start, patch)
    if not tree:
        raise Blocked("The sandbox returned a patch that does not apply.")
    return tree


async def _installed_change(context: Context, earlier: Candidate, worker: str) -> Candidate | None:
    """The change whose dependencies the worker should have. One that resumes keeps its own."""
    patch = await context.get(f"installed/{worker}")
    if patch is None:
        return context.run.work.candidate
    return replace(earlier, tree=await patched_tree(context, earlier, patch))
