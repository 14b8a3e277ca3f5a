"""The builder's tools for changing dependencies. Its own shell has no network."""

import re
from dataclasses import replace
from functools import partial
from typing import Annotated

from pydantic import AfterValidator, Field

from pipeline.engine.tools import Tool, ToolContext, ToolError, tool
from pipeline.environment.dependencies import Ecosystem, look_up_versions, update_lockfiles
from pipeline.environment.prepare import environment_for, plan_for
from pipeline.facts import Candidate
from pipeline.ports.sandbox import SetUpFailed
from pipeline.stages.builder_environment import patched_tree
from pipeline.stages.context import Context
from pipeline.stages.guard import manifest_findings
from pipeline.verification.tree_checks import TreeChecks

MAX_UPGRADES = 50
MAX_NAME = 250
MAX_ANSWER = 3000

# Names and ranges only: an address would make set-up fetch from a host that the model chose.
_NAME = r"(@\w[\w.-]*/)?\w[\w.-]*"
_RANGE = r"@?[\w.,*^~<>=! -]*"


def _matching(pattern: str, text: str) -> str:
    if len(text) > MAX_NAME or not re.fullmatch(pattern, text, re.ASCII):
        raise ValueError("give a package's name, and no address or path")
    return text


PackageName = Annotated[str, AfterValidator(partial(_matching, _NAME))]
Requirement = Annotated[str, AfterValidator(partial(_matching, _NAME + _RANGE))]


def dependency_tools(context: Context, earlier: Candidate, worker: str) -> list[Tool]:
    """The tools for the worker `worker`, whose patch applies where that of `earlier` does."""

    @tool
    async def dependencies_install(
        tools: ToolContext,
        upgrade: Annotated[list[PackageName], Field(max_length=MAX_UPGRADES)] = [],  # noqa: B006
    ) -> str:
        """Update the lockfiles and install again. Call it after you add, change or remove a
        dependency in a manifest; never edit a lockfile. `upgrade` moves those packages to the
        newest versions that the manifests allow."""
        start, _ = await context.start_tree(earlier)
        checks = await _guarded(context, earlier, tools.workspace.patch)
        locks = await update_lockfiles(checks, upgrade)
        try:
            environment = await environment_for(context, locks.tree)
        except SetUpFailed as error:
            raise ToolError(f"Set-up failed.\n{error}") from error

        patch = tools.workspace.patch
        if locks.changed:
            patch = await context.repo.patch(start, locks.tree)
        await context.put(f"installed/{worker}", patch)
        await tools.workspace.reopen(patch, partial(context.sandbox, start, environment))

        lines = ["Installed. Your changes are kept; files that were not part of them are gone."]
        if locks.changed:
            lines.append(f"Updated, as part of your change: {', '.join(locks.changed)}.")
        return "\n".join([*lines, *locks.problems])

    @tool
    async def dependency_versions(
        tools: ToolContext,
        ecosystem: Ecosystem,
        package: Requirement,
    ) -> str:
        """Look up a package's newest versions, or those in a range: `httpx<1`, `react@^18`."""
        checks = await _checks(context, context.run.work.origin)
        try:
            answer = await look_up_versions(checks, ecosystem, package)
        except SetUpFailed as error:
            raise ToolError(f"The look-up failed.\n{error}") from error
        if len(answer) > MAX_ANSWER:  # Tags come first, and the newest versions last.
            half = MAX_ANSWER // 2
            return f"{answer[:half]} [...] {answer[-half:]}"
        return answer or "No version matches."

    return [dependencies_install, dependency_versions]


async def _guarded(context: Context, earlier: Candidate, patch: bytes) -> TreeChecks:
    """The worker's tree, if the guard lets its manifests into a sandbox with a network."""
    tree = await patched_tree(context, earlier, patch)
    findings = await manifest_findings(context, replace(earlier, tree=tree))
    if findings:
        listed = "\n".join(map(str, findings))
        raise ToolError(f"The guard refuses this, so nothing was installed.\n{listed}")
    return await _checks(context, tree)


async def _checks(context: Context, tree: str) -> TreeChecks:
    return TreeChecks(context, await plan_for(context, tree), tree)
