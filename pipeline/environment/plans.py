"""The plan that a run works with: the one kept for its repository, or else the declared one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from guardrails.integrity.paths import is_test_file
from pipeline import repo_settings
from pipeline.hashing import digest
from pipeline.profile.detect import is_manifest
from pipeline.profile.model import Profile
from pipeline.stages.context import Context

KEPT_PLAN = "plan"  # Its name among the repository's stored values.
KEPT_DAYS = 180

_LOCK_FILE = re.compile(r"[.-]lock(?:b|file|\.json|\.yaml)?$|shrinkwrap\.json$|\.sum$")


@dataclass(frozen=True)
class KeptPlan:
    plan: Profile
    rests_on: str  # The `foundation` for which it was proven.


def foundation(declared: Profile, blobs: Mapping[str, str]) -> str:
    """A digest of what a plan rests on: all that the repository declares, and its manifests.

    Lock files are left out. They change often, and a plan that they break is searched for anew.
    """
    manifests = [
        (path, blob)
        for path, blob in sorted(blobs.items())
        if is_manifest(path) and not _LOCK_FILE.search(path)
    ]
    return digest(msgspec.json.encode(declared, order="sorted"), manifests)


def kept_or_declared(stored: bytes | None, declared: Profile, blobs: Mapping[str, str]) -> Profile:
    """The stored plan, if it still rests on these files."""
    if not stored:
        return declared
    kept = msgspec.json.decode(stored, type=KeptPlan)
    return kept.plan if kept.rests_on == foundation(declared, blobs) else declared


async def repository_plan(context: Context) -> Profile:
    stored = await context.get_shared(KEPT_PLAN)
    if not stored:
        return context.run.profile
    blobs = await context.repo.blobs(context.snapshot.default_head)
    return kept_or_declared(stored, context.run.profile, blobs)


async def keep(context: Context, plan: Profile) -> None:
    blobs = await context.repo.blobs(context.snapshot.default_head)
    kept = KeptPlan(plan, foundation(context.run.profile, blobs))
    await context.put_shared(KEPT_PLAN, msgspec.json.encode(kept), KEPT_DAYS)


async def stated_settings(context: Context) -> repo_settings.RepoSettings:
    files = await context.repo.files(context.snapshot.default_head)
    return repo_settings.read_repo_settings(files.get(repo_settings.PATH))


async def test_files(context: Context, tree: str) -> list[str]:
    """The tree's test files. None, if the repository's settings turn the tests off."""
    settings = await stated_settings(context)
    if settings.test == ():
        return []
    return list(filter(is_test_file, await context.repo.blobs(tree)))
