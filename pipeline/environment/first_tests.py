"""A repository with no tests declares no way to run them, so a change's first tests need one."""

import asyncio
from dataclasses import replace

import msgspec

from pipeline.environment.plain_commands import are_plain
from pipeline.environment.plans import stated_settings, test_files
from pipeline.hashing import digest
from pipeline.profile import detect
from pipeline.profile.model import Profile
from pipeline.stages.context import Context


async def with_first_tests(context: Context, plan: Profile, tree: str) -> Profile:
    """The plan, with the usual commands for the tests of `tree` if it has no test command."""
    if plan.test or not await test_files(context, tree):
        return plan
    name = f"first-tests/{digest(plan, tree)}"
    kept = await context.get(name)
    if kept is None:
        kept = msgspec.json.encode(await _detected(context, plan, tree))
        await context.put(name, kept)
    return msgspec.json.decode(kept, type=Profile)


async def _detected(context: Context, plan: Profile, tree: str) -> Profile:
    """The change must not define its own checks, so only plain commands are taken from it."""
    repo = context.repo
    settings = [
        path for path in await repo.blobs(tree) if path.startswith((".frankie/", ".github/"))
    ]
    without_settings = await repo.overlay(tree, context.snapshot.default_head, settings)
    found = await asyncio.to_thread(detect.profile, await repo.files(without_settings))

    setup = [step for step in found.setup if step not in plan.setup]
    if (await stated_settings(context)).setup is not None:
        setup = []
    changed = await repo.changed_paths(await context.fork_point(), tree)
    if not are_plain(setup, found.test, await test_files(context, tree), changed):
        return plan
    packages = plan.packages or found.packages
    return replace(plan, packages=packages, setup=(*plan.setup, *setup), test=found.test)
