"""A project with no dependencies has no install step, so its first one needs a step too."""

import asyncio
from dataclasses import replace

import msgspec

from pipeline.hashing import digest
from pipeline.profile import detect
from pipeline.profile.model import Profile, RepoStep
from pipeline.stages.context import Context


async def with_first_installs(context: Context, profile: Profile, tree: str) -> Profile:
    """The plan, with an install step for each project that needs its first one in `tree`."""
    repo = context.repo
    changed = await repo.changed_paths(await context.fork_point(), tree)
    installed_from = {step.source for step in profile.setup}
    manifests = set(filter(detect.is_manifest, changed)) - installed_from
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


async def _set_up_of(context: Context, tree: str) -> tuple[RepoStep, ...]:
    """The set-up that the tree declares. It is kept, as reading a large tree takes seconds."""
    name = f"set-up/{digest(tree)}"
    kept = await context.get(name)
    if kept is None:
        found = await asyncio.to_thread(detect.profile, await context.repo.files(tree))
        kept = msgspec.json.encode(found.setup)
        await context.put(name, kept)
    return msgspec.json.decode(kept, type=tuple[RepoStep, ...])
