"""Fit the set-up to a change that brings a first dependency, or installs them in another way."""

import asyncio
import re
from collections.abc import Iterable
from dataclasses import replace

import msgspec

from guardrails.ci.tree import join
from pipeline.environment.plain_commands import only_installs
from pipeline.environment.plans import stated_settings
from pipeline.hashing import digest
from pipeline.profile import detect
from pipeline.profile.model import Profile, RepoStep
from pipeline.stages.context import Context

_PROJECT_INSTALL = re.compile(r"\b(poetry|pdm|pipenv|uv|npm|pnpm|yarn|bun) (?:install|sync)(?! -g)")
_PNPM = re.compile(r"(?<= )pnpm@\d[\w.-]*")
# Else pnpm would fetch the version that the base names, also where there is no network.
_KEEP_PNPM = {
    "npm_config_manage_package_manager_versions": "false",
    "pnpm_config_pm_on_fail": "ignore",  # Its name since pnpm 11.
}


async def changed_manifests(context: Context, tree: str) -> list[str]:
    """The manifests and lockfiles in which `tree` differs from the pull request's base."""
    changed = await context.repo.changed_paths(await context.fork_point(), tree)
    return list(filter(detect.is_manifest, changed))


async def with_first_installs(context: Context, profile: Profile, tree: str) -> Profile:
    """The plan, with an install step for each project that needs its first one in `tree`."""
    repo = context.repo
    installed_from = {step.source for step in profile.setup}
    manifests = set(await changed_manifests(context, tree)) - installed_from
    if not manifests:
        return profile

    default = context.snapshot.default_head
    with_manifests = await repo.overlay(default, tree, sorted(manifests))
    existing = await repo.blobs(default)
    had_steps = {step.source for step in await _set_up_of(context, default)}
    added = []
    for step in await _set_up_of(context, with_manifests):
        is_first = step.source in manifests and step.source not in had_steps
        if is_first and step.source in existing:
            added.append(step)
    return replace(profile, setup=(*profile.setup, *added))


async def with_moved_installs(context: Context, profile: Profile, tree: str) -> Profile:
    """The plan, with what `tree` declares in place of the steps that it outdates.

    Those read a file which it deletes, or run a package manager which it gives up. Set-up has a
    network, so only plain installs are taken from the change.
    """
    repo = context.repo
    manifests = set(await changed_manifests(context, tree))
    if not manifests or (await stated_settings(context)).setup is not None:
        return profile
    default = context.snapshot.default_head
    with_manifests = await repo.overlay(default, tree, sorted(manifests))
    declared = await _set_up_of(context, with_manifests)

    deleted = manifests.difference(await repo.blobs(tree))
    given_up = _managers(await _set_up_of(context, default)) - _managers(declared)
    kept = []
    for step in profile.setup:
        if deleted.isdisjoint(_paths_in(step)) and given_up.isdisjoint(_managers([step])):
            kept.append(step)
    added = [step for step in declared if step not in kept]
    if len(kept) == len(profile.setup) or not only_installs(added):
        return profile
    return replace(profile, setup=(*kept, *added))


async def with_upgraded_pnpm(context: Context, profile: Profile, tree: str) -> Profile:
    """The plan, with the version of pnpm that `tree` names in place of the default branch's."""
    manifests = await changed_manifests(context, tree)
    if not manifests or not _pnpm_in(profile.setup):
        return profile
    default = context.snapshot.default_head
    with_manifests = await context.repo.overlay(default, tree, manifests)
    old = _pnpm_in(await _set_up_of(context, default))
    new = _pnpm_in(await _set_up_of(context, with_manifests))
    if not old or not new or new == old:
        return profile
    steps = [replace(step, command=_PNPM.sub(new, step.command)) for step in profile.setup]
    return replace(profile, setup=tuple(steps), env=_KEEP_PNPM | profile.env)


def _pnpm_in(steps: Iterable[RepoStep]) -> str:
    found = _PNPM.search("\n".join(step.command for step in steps))
    return found[0] if found else ""


def _managers(steps: Iterable[RepoStep]) -> set[tuple[str, str]]:
    """Each package manager that installs a project, with that project's folder."""
    found: set[tuple[str, str]] = set()
    for step in steps:
        found.update((name, step.cwd) for name in _PROJECT_INSTALL.findall(step.command))
    return found


def _paths_in(step: RepoStep) -> list[str]:
    """Each word of the command, read as a path from the repository's root."""
    return [join(step.cwd, word) for word in re.findall(r"[\w./-]+", step.command)]


async def _set_up_of(context: Context, tree: str) -> tuple[RepoStep, ...]:
    """The set-up that the tree declares. It is kept, as reading a large tree takes seconds."""
    name = f"set-up/{digest(tree)}"
    kept = await context.get(name)
    if kept is None:
        found = await asyncio.to_thread(detect.profile, await context.repo.files(tree))
        kept = msgspec.json.encode(found.setup)
        await context.put(name, kept)
    return msgspec.json.decode(kept, type=tuple[RepoStep, ...])
