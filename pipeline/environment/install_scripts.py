"""Run a Node project's own install scripts as builds, where a change keeps them from set-up.

Set-up has a network, so it gets a change's manifests and none of its code. A `prepare` script then
runs the old code against the new dependencies, which fails when the change has removed one.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from guardrails.ci.runners import npm, workspaces
from guardrails.ci.tree import RepoTree, join
from pipeline.ports.sandbox import SetUpFailed
from pipeline.profile.model import Profile, RepoStep
from pipeline.stages.context import Context
from pipeline.verification.tree_checks import TreeChecks

NODE_INSTALL = re.compile(r"\b(npm|pnpm|yarn|bun) install(?! -g)")

_SCRIPTS = ("postinstall", "prepare")  # In the order in which they run.
_DEFERRED = "deferred-scripts"


async def with_deferred_scripts(context: Context, plan: Profile, tree: str) -> Profile:
    """The plan, with the scripts that this pull request has had to move out of set-up."""
    names = await _deferred_names(context)
    if not names:
        return plan
    return _deferring(plan, names, RepoTree(await context.repo.files(tree)))


async def defer_failed_scripts(checks: TreeChecks, error: SetUpFailed) -> bool:
    """Whether set-up works once the scripts that fail in it are moved. If so, they stay moved."""
    context = checks.context
    tree = RepoTree(await context.repo.files(checks.tree))
    earlier = await _deferred_names(context)
    names: list[str] = []
    while True:
        failed = _last_script_named(str(error), checks.profile, tree)
        if not failed or failed in (*earlier, *names):
            return False
        names.append(failed)
        try:
            await replace(checks, profile=_deferring(checks.profile, names, tree)).environment()
        except SetUpFailed as next_error:
            error = next_error
        else:
            await context.put(_DEFERRED, msgspec.json.encode([*earlier, *names]))
            return True


async def _deferred_names(context: Context) -> list[str]:
    return msgspec.json.decode(await context.get(_DEFERRED) or b"[]", type=list[str])


def _last_script_named(output: str, plan: Profile, tree: RepoTree) -> str:
    """Some installers print a failing script's name, and others only its command."""
    positions = {"": 0}
    for step in plan.setup:
        for folder, name in _own_scripts(step, tree):
            command = npm.scripts_in(tree, folder)[name]
            positions[name] = max(positions.get(name, 0), output.rfind(name), output.rfind(command))
    return max(positions, key=positions.__getitem__)


def _deferring(plan: Profile, names: Sequence[str], tree: RepoTree) -> Profile:
    """What set-up does to a tracked file is not kept, so the builds find their scripts again."""
    setup = []
    builds = []
    for step in plan.setup:
        for folder, name in _own_scripts(step, tree):
            if name in names:
                manifest = join(folder, "package.json")
                removal = f"npm pkg delete --no-workspaces scripts.{name}"
                setup.append(RepoStep(removal, folder, manifest))
                builds.append(RepoStep(f"{npm.manager(tree, folder)} run {name}", folder, manifest))
        setup.append(step)
    return replace(plan, setup=tuple(setup), build=(*builds, *plan.build))


def _own_scripts(step: RepoStep, tree: RepoTree) -> Iterator[tuple[str, str]]:
    """The folder and the name of each of the repository's scripts that the step would run."""
    if not NODE_INSTALL.search(step.command) or "--ignore-scripts" in step.command:
        return
    members = workspaces.with_dependencies(tree, step.cwd, workspaces.members(tree, step.cwd))
    for folder in (*members, step.cwd):
        for name in _SCRIPTS:
            if npm.scripts_in(tree, folder).get(name):
                yield folder, name
