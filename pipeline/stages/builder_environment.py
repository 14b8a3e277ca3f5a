"""The dependencies that the builder works with, and its tool for installing others."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from pipeline.engine.tools import Tool, ToolContext, ToolError, tool
from pipeline.environment.prepare import environment_for
from pipeline.errors import Blocked
from pipeline.facts import Candidate
from pipeline.ports.sandbox import SetUpFailed
from pipeline.stages.context import Context
from pipeline.stages.guard import manifest_findings


async def builder_environment(context: Context, earlier: Candidate, worker: str) -> str:
    """The unpushed change's dependencies if the guard passes them and they install, or the head's."""
    change = await _installed_change(context, earlier, worker)
    if change and not await manifest_findings(context, change):
        with suppress(SetUpFailed):
            return await environment_for(context, change.tree)
    try:
        return await environment_for(context, context.snapshot.head)
    except SetUpFailed as error:
        raise Blocked(f"Setting up the repository failed.\n{error}") from error


def install_tool(context: Context, earlier: Candidate, worker: str) -> Tool:
    @tool
    async def dependencies_install(tool_context: ToolContext) -> str:
        """Install dependencies again, after you have changed a manifest such as pyproject.toml or
        package.json."""
        patch = tool_context.workspace.patch
        candidate = replace(earlier, tree=await patched_tree(context, earlier, patch))
        findings = await manifest_findings(context, candidate)
        if findings:
            listed = "\n".join(map(str, findings))
            raise ToolError(f"The guard refuses this, so nothing was installed.\n{listed}")
        try:
            environment = await environment_for(context, candidate.tree)
        except SetUpFailed as error:
            raise ToolError(f"Set-up failed.\n{error}") from error
        await context.put(f"installed/{worker}", patch)
        start, _ = await context.start_tree(earlier)
        await tool_context.workspace.reopen(patch, partial(context.sandbox, start, environment))
        return "Installed. Your changes are kept; files that were not part of them are gone."

    return dependencies_install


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
