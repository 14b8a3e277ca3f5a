"""Resolve lockfiles and look up versions, which both need the registry.

Each is a set-up with steps of its own, so it has set-up's network rule and the plan's runtimes,
sees only the manifests of the builder's work, and is not done twice after a crash. What it leaves
is then read in an offline sandbox.
"""

import re
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

from guardrails.ci.tree import RepoTree
from pipeline.environment.changed_manifests import changed_manifests
from pipeline.environment.lock_cleanup import MirrorLeak, cleaned
from pipeline.environment.lockfiles import (
    Lockfile,
    all_lockfiles,
    commands_for,
    lockfiles_in_doubt,
    mentions,
    unchecked_lockfiles,
)
from pipeline.facts import CheckStatus, LocalCheck
from pipeline.hashing import digest
from pipeline.ports.sandbox import Sandbox, SetUpFailed, Source
from pipeline.profile.detect import is_manifest
from pipeline.profile.model import RepoStep
from pipeline.stages.context import Context
from pipeline.verification.tree_checks import TreeChecks

Ecosystem = Literal["python", "node"]

_RESULT = ".frankie-result"
_MIRRORS = ".frankie-mirrors"

# A plan may have copied these from CI. They would stop uv from writing, or hide new versions.
_UNFREEZE = "unset UV_FROZEN UV_LOCKED UV_EXCLUDE_NEWER"

# Only the origins are kept, as the rest of an address can hold a password.
_LIST_MIRRORS = (
    "printenv | grep -iE '^[^=]*(index|registry|mirror)[^=]*='"
    " | sed -E 's#://[^/ ]*@#://#g' | grep -oE 'https?://[^/ ]+'"
)
_ORIGIN = re.compile(r"(?m)^https?://\S+$")
_CONFLICT_MARKER = re.compile(rb"(?m)^<{7} ")

_STALE = "{path} does not match its manifests. Call dependencies_install, which updates it."
_MIRROR_LEAK = (
    "{path} cannot be updated without taking on the addresses of the operator's mirror. "
    "A person must update it."
)


@dataclass
class UpdatedLocks:
    tree: str
    changed: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


async def update_lockfiles(checks: TreeChecks, upgrades: Sequence[str] = ()) -> UpdatedLocks:
    """Bring the tree's lockfiles up to date. The guard must have passed its manifests."""
    context = checks.context
    files = await context.repo.files(checks.tree)
    result = UpdatedLocks(checks.tree)
    wanted: dict[Lockfile, list[str]] = {lockfile: [] for lockfile in await _in_doubt(checks)}
    for package in upgrades:
        lockfiles = all_lockfiles(RepoTree(files))
        having = [one for one in lockfiles if mentions(_text(files[one.path]), package)]
        if not having:
            result.problems.append(f"No lockfile has {package}. Name its version in the manifest.")
        for lockfile in having:
            wanted.setdefault(lockfile, []).append(package)

    for lockfile, packages in wanted.items():
        try:
            content = await _resolve(checks, lockfile, packages)
        except SetUpFailed as error:
            result.problems.append(f"{lockfile.path} could not be updated.\n{error}")
        except MirrorLeak:
            result.problems.append(_MIRROR_LEAK.format(path=lockfile.path))
        else:
            if content != files[lockfile.path]:
                result.tree = await context.repo.write(result.tree, {lockfile.path: content})
                result.changed.append(lockfile.path)
            await context.put(await _fresh_mark(context, result.tree, lockfile), b"resolved")
    return result


async def lockfile_checks(checks: TreeChecks) -> list[LocalCheck]:
    """A check for each lockfile that the pull request puts in doubt. A stale one fails."""
    results = []
    for lockfile in await _in_doubt(checks):
        status, detail = await _check(checks, lockfile)
        results.append(LocalCheck("lockfile", lockfile.path, status, detail))
    for path in await _unchecked(checks):
        detail = "Its manifest has changed, and Frankie cannot tell whether it is up to date."
        results.append(LocalCheck("lockfile", path, CheckStatus.NOT_RUN, detail))
    return results


async def look_up_versions(checks: TreeChecks, ecosystem: Ecosystem, requirement: str) -> str:
    """What the registry has for a name with an optional range, or raise `SetUpFailed`."""
    quoted = shlex.quote(requirement)
    if ecosystem == "python":
        options = "--quiet --no-deps --no-header --no-annotate"
        lookup = f"echo {quoted} | uv pip compile {options} -"
    else:
        has_range = "@" in requirement[1:]
        fields = "version" if has_range else "dist-tags versions"
        lookup = f"npm view --json {quoted} {fields}"
    commands = [_as_of_today(checks.context), f"{lookup} > {_RESULT}"]
    async with _after_running(checks, await _manifests_only(checks), commands, ".") as sandbox:
        answer = await _shell(sandbox, f"cat {_RESULT}; rm {_RESULT}")
    return " ".join(answer.split())


async def _unchecked(checks: TreeChecks) -> list[str]:
    changed = await changed_manifests(checks.context, checks.tree)
    if not changed:
        return []
    return unchecked_lockfiles(RepoTree(await checks.context.repo.files(checks.tree)), changed)


async def _in_doubt(checks: TreeChecks) -> list[Lockfile]:
    repo = checks.context.repo
    changed = await changed_manifests(checks.context, checks.tree)
    if not changed:
        return []
    before = RepoTree(await repo.files(await checks.context.fork_point()))
    after = RepoTree(await repo.files(checks.tree))
    return lockfiles_in_doubt(before, after, changed)


async def _check(checks: TreeChecks, lockfile: Lockfile) -> tuple[CheckStatus, str]:
    context = checks.context
    if await context.get(await _fresh_mark(context, checks.tree, lockfile)):
        return CheckStatus.PASSED, ""
    current = await _read(context, checks.tree, lockfile)
    try:
        resolved = await _resolve(checks, lockfile, upgrades=())
    except MirrorLeak:
        return CheckStatus.FAILED, _MIRROR_LEAK.format(path=lockfile.path)
    except SetUpFailed as error:
        # Other requirements under the same lockfile are stale until it is shown otherwise.
        is_untouched = current == await _read(context, await context.fork_point(), lockfile)
        return CheckStatus.FAILED if is_untouched else CheckStatus.NOT_RUN, str(error)
    if resolved != current:
        return CheckStatus.FAILED, _STALE.format(path=lockfile.path)
    return CheckStatus.PASSED, ""


async def _resolve(checks: TreeChecks, lockfile: Lockfile, upgrades: Sequence[str]) -> bytes:
    """The lockfile as its package manager would now write it, without needless changes."""
    context = checks.context
    tree = await _manifests_only(checks)
    old = await _read(context, tree, lockfile)
    if _CONFLICT_MARKER.search(old):  # Nobody merges a lockfile by hand: start from the base's.
        old = await _read(context, await context.fork_point(), lockfile)
        tree = await context.repo.write(tree, {lockfile.path: old})

    files = RepoTree(await context.repo.files(tree))
    name = shlex.quote(lockfile.name)
    commands = [
        *commands_for(lockfile, files, _text(old)).script(lockfile, upgrades),
        "git clean -dfqx :/",  # Yarn 1 cannot resolve without installing.
        f"cp {name} {_RESULT}",
        f"{_LIST_MIRRORS} > {_MIRRORS} || true",
    ]
    if upgrades:
        commands.append(_as_of_today(context))
    async with _after_running(checks, tree, commands, lockfile.folder) as sandbox:
        take = f"cd {shlex.quote('./' + lockfile.folder)} && mv {_RESULT} {name} && cat {_MIRRORS}"
        listed = await _shell(sandbox, take)
        resolved_tree = await context.repo.apply(tree, sandbox.patch)
    if not resolved_tree or "[exit status" in listed:
        raise SetUpFailed(f"The resolved lockfile could not be read.\n{listed}")

    new = await _read(context, resolved_tree, lockfile)
    return cleaned(lockfile, old, new, _mirrors(listed, files))


def _mirrors(listed: str, files: RepoTree) -> set[str]:
    """The operator's origins, without those that the repository itself names as its sources."""
    own_settings = ("pyproject.toml", "uv.toml", ".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml")
    mirrors = set(_ORIGIN.findall(listed))
    for path in files.paths:
        if mirrors and path.endswith(own_settings):
            mirrors = {origin for origin in mirrors if origin not in files.text(path)}
    return mirrors


@asynccontextmanager
async def _after_running(
    checks: TreeChecks,
    tree: str,
    commands: Sequence[str],
    folder: str,
) -> AsyncIterator[Sandbox]:
    """Run the commands with a network. Yield an offline sandbox with the files that they made."""
    step = RepoStep("\n".join(["set -e", _UNFREEZE, *commands]), folder)
    runner = replace(checks.runner, profile=replace(checks.profile, setup=(step,)))
    environment = await runner.environment(tree)
    sandbox = runner.sandboxes.open(Source.of(runner.repo, tree), environment)
    async with aclosing(sandbox):
        yield sandbox


async def _shell(sandbox: Sandbox, command: str) -> str:
    answer = await sandbox.call("shell", command=command, seconds=30)
    if "error" in answer:
        raise SetUpFailed(str(answer["error"]))
    return str(answer["output"])


async def _manifests_only(checks: TreeChecks) -> str:
    """The tree from before Frankie's work, with the manifests as they are now."""
    repo = checks.context.repo
    origin = checks.context.run.work.origin
    changed = await repo.changed_paths(origin, checks.tree)
    return await repo.overlay(origin, checks.tree, list(filter(is_manifest, changed)))


async def _fresh_mark(context: Context, tree: str, lockfile: Lockfile) -> str:
    """The name under which Frankie notes that it resolved this lockfile from these manifests."""
    blobs = await context.repo.blobs(tree)
    manifests = {path: blob for path, blob in blobs.items() if is_manifest(path)}
    return f"lockfile/{digest(lockfile.path, manifests)}"


def _as_of_today(context: Context) -> str:
    """A comment that keeps an answer about the newest versions from being used on a later day."""
    return f"# Day {int(context.services.clock.now() // 86_400)}"


async def _read(context: Context, tree: str, lockfile: Lockfile) -> bytes:
    files = await context.repo.files(tree)
    return files.get(lockfile.path, b"")


def _text(content: bytes) -> str:
    return content.decode(errors="replace")
