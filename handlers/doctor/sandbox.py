"""The sandbox: does it run, is it shut, and do a working tree's settings work in it?"""

import asyncio
import os
import re
import shlex
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing, asynccontextmanager
from functools import partial
from pathlib import Path

from app.git.clone import Clone
from app.git.plumbing import GitError, git
from app.git.working_tree import WorkingTree, repo_name
from handlers.doctor.diagnostics import Diagnostic, Diagnostics
from pipeline.engine.library import Library
from pipeline.errors import Blocked, UserError
from pipeline.facts import CheckStatus, LocalCheck
from pipeline.ports.sandbox import Sandboxes, SetUpFailed, Source
from pipeline.profile.detect import profile_and_gaps
from pipeline.repo_settings import PATH
from pipeline.verification.check_runner import CheckRunner
from pipeline.verification.results import shown

Place = tuple[str, int | None]  # With no port, a name that must not even resolve.

# Refused, unknown, timed out. Any other status is no proof that the sandbox is shut.
_NO_WAY = ("1", "2", "124")
_MISNAMED = (".frankie/config.yaml", ".frankie.yml", ".frankie.yaml", "frankie.yml")


async def examine_sandbox(sandboxes: Sandboxes, outside: Iterable[Place], fix: str) -> Diagnostics:
    """`outside` are places that can be reached from here, and must not be from in there."""
    places = list(outside)
    statuses = await _knock(sandboxes, places)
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


async def _knock(sandboxes: Sandboxes, places: list[Place]) -> list[str]:
    knocks = (
        ("bash", "-c", f": </dev/tcp/{host}/{port}") if port else ("getent", "ahosts", host)
        for host, port in places
    )
    command = "; ".join(
        f'timeout 5 {shlex.join(knock)} >/dev/null 2>&1; echo "knock $?"' for knock in knocks
    )
    async with (
        _snapshot(None) as (clone, tree),
        aclosing(sandboxes.open(Source.of(clone, tree), None)) as sandbox,
    ):
        answer = await sandbox.call("shell", command=command, seconds=60)
    statuses = re.findall(r"knock (\d+)", answer.get("output", ""))
    if len(statuses) != len(places) or not {*statuses} <= {"0", *_NO_WAY}:
        raise Blocked(
            f"The sandbox could not run a command: {answer.get('error') or answer.get('output')}"
        )
    return statuses


async def examine_repo(sandboxes: Sandboxes, folder: Path, library: Path) -> Diagnostics:
    """`library` is the operator's, on which the repository's recipes may build."""
    async with _snapshot(folder) as (clone, tree):
        files = await clone.files(tree)
        for name in (name for name in _MISNAMED if name in files and PATH not in files):
            yield Diagnostic(
                "settings", "failed", f"{name} is never read.", f"Rename it to {PATH}."
            )
        if (folder / PATH).exists() and PATH not in files:
            yield Diagnostic(
                "settings",
                "failed",
                f"Git ignores {PATH}.",
                "Frankie reads only what is committed.",
            )
        await asyncio.to_thread(Library(files, library).check)
        found, unreadable = await asyncio.to_thread(profile_and_gaps, files)
        for note in unreadable:
            yield Diagnostic(
                "settings", "warning", note, "Commands that it names are missing from the profile."
            )
        yield Diagnostic(
            "settings",
            "ok",
            f"{PATH} is valid." if PATH in files else "The commands were detected.",
        )
        async for finding in _try_out(
            CheckRunner(sandboxes, clone, repo_name(folder), found), tree
        ):
            yield finding


async def _try_out(bench: CheckRunner, tree: str) -> Diagnostics:
    try:
        await bench.environment(tree)
    except SetUpFailed as error:
        yield Diagnostic(
            "setup", "failed", str(error), f"Give working commands as `setup` in {PATH}."
        )
        return
    yield Diagnostic(
        "setup", "ok", "; ".join(map(shown, bench.profile.setup)) or "There is nothing to install."
    )
    for check in await bench.try_out(tree):
        yield _judged(check)
    if not bench.profile.test:
        yield Diagnostic(
            "test",
            "warning",
            "No test command was found.",
            f"If there is one, give it as `test` in {PATH}.",
        )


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
                paths = b"".join(os.fsencode(path) + b"\0" for path in WorkingTree(folder))
                there = ("-C", str(folder.resolve()), f"--git-dir={scratch}", "--work-tree=.")
                await asyncio.to_thread(
                    run, *there, "update-index", "--add", "-z", "--stdin", stdin=paths
                )
            tree = run("write-tree").decode().strip()
        except GitError as error:
            raise UserError(f"The files in {folder} cannot be read: {error}") from error
        yield Clone(Path(scratch)), tree
