"""The sandbox: does it run, is it shut, and do a working tree's settings work in it?"""

import asyncio
import os
import re
import shlex
import tempfile
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager
from functools import partial
from pathlib import Path

from app.git.clone import Clone
from app.git.plumbing import GitError, git, join_paths
from app.git.working_tree import WorkingTree, repo_name
from handlers.doctor.browser import examine_browser
from handlers.doctor.diagnostics import Diagnostic, Diagnostics
from pipeline.engine.library import Library
from pipeline.environment import causes, plans
from pipeline.errors import Blocked, UserError
from pipeline.facts import CheckStatus, LocalCheck
from pipeline.ports.sandbox import Sandbox, Sandboxes, SetUpFailed, Source
from pipeline.ports.store import Store
from pipeline.profile import config_file
from pipeline.profile.detect import profile_and_gaps
from pipeline.repo_settings import PATH
from pipeline.verification.check_runner import CheckRunner
from pipeline.verification.results import shown

OutsideHost = tuple[str, int | None]  # With no port, a name that must not even resolve.

# Refused, unknown, timed out. Any other status is no proof that the sandbox is shut.
_NO_WAY = ("1", "2", "124")
_MISNAMED = (".frankie/config.yaml", ".frankie.yml", ".frankie.yaml", "frankie.yml")


async def examine_sandbox(
    sandboxes: Sandboxes, outside: Iterable[OutsideHost], fix: str
) -> Diagnostics:
    """`outside` are places that can be reached from here, and must not be from in there."""
    places = list(outside)
    statuses = await _try_to_reach(sandboxes, places)
    reached = [host for (host, _), status in zip(places, statuses, strict=True) if status == "0"]
    if reached:
        yield Diagnostic(
            "sandbox",
            "failed",
            f"The work sandbox has a way out: it found {', '.join(reached)}.",
            fix,
        )
    else:
        yield Diagnostic(
            "sandbox", "ok", "It runs commands, and they cannot reach a server outside it."
        )
    async with _empty_sandbox(sandboxes) as sandbox:
        yield await examine_browser(sandbox)


@asynccontextmanager
async def _empty_sandbox(sandboxes: Sandboxes) -> AsyncIterator[Sandbox]:
    async with (
        _snapshot(None) as (clone, tree),
        aclosing(sandboxes.open(Source.of(clone, tree), None)) as sandbox,
    ):
        yield sandbox


async def _try_to_reach(sandboxes: Sandboxes, places: list[OutsideHost]) -> list[str]:
    """The exit status of an attempt on each."""
    attempts = []
    for host, port in places:
        words = ("bash", "-c", f": </dev/tcp/{host}/{port}") if port else ("getent", "ahosts", host)
        attempts.append(f'timeout 5 {shlex.join(words)} >/dev/null 2>&1; echo "knock $?"')
    command = "; ".join(attempts)
    async with _empty_sandbox(sandboxes) as sandbox:
        answer = await sandbox.call("shell", command=command, seconds=60)
    statuses = re.findall(r"knock (\d+)", answer.get("output", ""))
    if len(statuses) != len(places) or not {*statuses} <= {"0", *_NO_WAY}:
        raise Blocked(
            f"The sandbox could not run a command: {answer.get('error') or answer.get('output')}"
        )
    return statuses


async def stored_plan(store: Store, folder: Path) -> bytes | None:
    """The plan that runs have kept for the repository of this working tree, if any."""
    name = repo_name(folder).lower()
    for row in await store.rows():
        if row.address.repo.lower() == name:
            return await store.get_shared(row.address.key.repo_id, plans.KEPT_PLAN, time.time())
    return None


async def examine_repo(
    sandboxes: Sandboxes, folder: Path, library: Path, stored: bytes | None
) -> Diagnostics:
    """`library` is the operator's, on which the repository's recipes may build."""
    async with _snapshot(folder) as (clone, tree):
        files = await clone.files(tree)
        for finding in _unread_settings(folder, files):
            yield finding
        await asyncio.to_thread(Library(files, library).check)
        declared, unreadable = await asyncio.to_thread(profile_and_gaps, files)
        for note in unreadable:
            consequence = "Commands that it names are missing from the profile."
            yield Diagnostic("settings", "warning", note, consequence)
        detail = f"{PATH} is valid." if PATH in files else "The commands were detected."
        yield Diagnostic("settings", "ok", detail)

        plan = plans.kept_or_declared(stored, declared, await clone.blobs(tree))
        async for finding in _try_out(CheckRunner(sandboxes, clone, repo_name(folder), plan), tree):
            yield finding
        if plan != declared or PATH not in files:
            origin = "was detected" if plan == declared else "was found by an earlier run"
            heading = f"This plan {origin}. To keep or change it, commit it as {PATH}:"
            yield Diagnostic("plan", "ok", f"{heading}\n{config_file.written(plan)}".strip())


def _unread_settings(folder: Path, files: Mapping[str, bytes]) -> list[Diagnostic]:
    if PATH in files:
        return []
    findings = [
        Diagnostic("settings", "failed", f"{name} is never read.", f"Rename it to {PATH}.")
        for name in _MISNAMED
        if name in files
    ]
    if (folder / PATH).exists():
        reason = "Frankie reads only what is committed."
        findings.append(Diagnostic("settings", "failed", f"Git ignores {PATH}.", reason))
    return findings


async def _try_out(runner: CheckRunner, tree: str) -> Diagnostics:
    try:
        await runner.environment(tree)
    except SetUpFailed as error:
        yield Diagnostic("setup", "failed", str(error), causes.advice(error))
        return
    installed = "; ".join(map(shown, runner.profile.setup))
    yield Diagnostic("setup", "ok", installed or "There is nothing to install.")
    for check in await runner.try_out(tree):
        yield _judged(check)
    if not runner.profile.test:
        fix = f"If there is one, give it as `test` in {PATH}."
        yield Diagnostic("test", "warning", "No test command was found.", fix)


def _judged(check: LocalCheck) -> Diagnostic:
    if check.status is CheckStatus.PASSED and check.kind == "test" and check.tests_passed is None:
        fix = (
            "Have the runner write JUnit XML. "
            "Until then no test of it can stand as evidence, or be missed."
        )
        return Diagnostic(
            check.kind, "warning", f"{check.command} passes, but reports no test by name.", fix
        )
    if check.status is CheckStatus.PASSED:
        count = f" ({check.tests_passed} passed)" if check.tests_passed else ""
        return Diagnostic(check.kind, "ok", check.command + count)
    fix = (
        "Checks have no network. "
        f"Install what they need in `setup`, or change `{check.kind}`, in {PATH}."
    )
    return Diagnostic(
        check.kind, "failed", f"{check.command}: {check.status}\n{check.detail}".strip(), fix
    )


@asynccontextmanager
async def _snapshot(folder: Path | None) -> AsyncIterator[tuple[Clone, str]]:
    """A clone of the files as they are now, committed or not. With no folder, an empty tree."""
    with tempfile.TemporaryDirectory() as scratch:
        run = partial(
            git,
            Path(scratch),
            env={"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"},
        )
        try:
            run("init", "-q", "--bare", "--template=")
            if folder:
                paths = join_paths(WorkingTree(folder))
                there = ("-C", str(folder.resolve()), f"--git-dir={scratch}", "--work-tree=.")
                await asyncio.to_thread(
                    run, *there, "update-index", "--add", "-z", "--stdin", stdin=paths
                )
            tree = run("write-tree").decode().strip()
        except GitError as error:
            raise UserError(f"The files in {folder} cannot be read: {error}") from error
        yield Clone(Path(scratch)), tree
