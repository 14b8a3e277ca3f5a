"""How long a person waits, in runs of the repository's own checks."""

import asyncio
import os
import shlex
import sys
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from app.settings import Settings
from evals import replies
from evals.accounts import sandbox_settings
from evals.bench import workload
from evals.bench.rig import Measurement, Rig, has_ended, rigged, seconds_until, until_ready
from evals.demo import story
from evals.replay.source import SourceRepo
from evals.simulator.github.pull import Pull
from evals.simulator.github.repo import Repo
from evals.simulator.model.server import Turn
from evals.world import NEVER, until
from guardrails.budgets import Limits
from guardrails.integrity.paths import belongs_to_tests, is_source
from pipeline.ports.sandbox import Sandbox, Sandboxes, SetUp, Source
from pipeline.profile.model import Profile
from pipeline.run import TRIGGER

SUITE_SECONDS = 20
INSTALL_SECONDS = 10
LONG_LIMIT_SECONDS = 60  # The long suite is three times this, as 30 minutes are of the usual 10.
MODULES_MEGABYTES = 500
MODULES_FILES = 40_000
PATIENCE = 1500

NO_QUIET = Limits(ci_quiet_seconds=0, feedback_quiet_seconds=0, person_quiet_seconds=0)

_SLEEPING_TEST = """import time
import unittest


class SlowTest(unittest.TestCase):
    def test_slow(self):
        time.sleep(1)
"""
_FILL_MODULES = f"""import os
for number in range({MODULES_FILES}):
    folder = f"node_modules/package-{{number // 20}}"
    os.makedirs(folder, exist_ok=True)
    with open(f"{{folder}}/file-{{number}}.js", "wb") as file:
        file.write(b"x" * {MODULES_MEGABYTES * 10**6 // MODULES_FILES})
"""


@dataclass(frozen=True)
class _Subject:
    """A repository, and a change to build in it."""

    name: str
    repo: Repo
    spec: str
    change: Turn
    changed_file: str  # Source that the review round changes again.
    other_file: str  # Source that the base changes meanwhile.


@dataclass
class _Stopwatch:
    """Times what Frankie does in sandboxes."""

    sandboxes: Sandboxes
    set_up_seconds: float = 0
    checks: int = 0
    opened: dict[str, tuple[Source, str | None]] = field(default_factory=dict)  # By tree.

    def attach(self) -> None:
        watched: Any = self.sandboxes
        self._set_up = watched.set_up
        self._open: Callable[..., Any] = watched.open
        watched.set_up = self._timed_set_up
        watched.open = self._counting_open

    def reset(self) -> None:
        self.set_up_seconds = 0
        self.checks = 0

    def open_again(self, tree: str, profile: Profile) -> Sandbox:
        sandbox: Sandbox = self._open(*self.opened[tree], b"", profile.services)
        return sandbox

    async def _timed_set_up(self, plan: SetUp) -> object:
        began = time.perf_counter()
        try:
            return await self._set_up(plan)
        finally:
            self.set_up_seconds += time.perf_counter() - began

    def _counting_open(self, source: Source, environment: str | None, *rest: object) -> Any:
        sandbox = self._open(source, environment, *rest)
        call = sandbox.call

        async def counting_call(operation: str, **arguments: object) -> Any:
            if operation == "check":
                self.checks += 1
                self.opened[source.tree] = (source, environment)
            return await call(operation, **arguments)

        sandbox.call = counting_call
        return sandbox


async def sleeping_suite() -> AsyncIterator[Measurement]:
    """The tests and the install only sleep, so what is left is Frankie's own."""
    install = f'sleep {INSTALL_SECONDS} && cp lock.txt "$VIRTUAL_ENV"'
    settings = f"setup: {install}\ntest: python -m unittest\n"
    async with rigged() as rig:
        stopwatch = await _serve(rig)
        repo = _repository(rig, _slow_tests(SUITE_SECONDS) | {"lock.txt": "1\n"}, settings)
        rig.script.usual[replies.EXAMINER] = replies.examine({"tests/test_exam.py": story.TESTS})
        name = f"{SUITE_SECONDS} s of sleep"
        files = ("textkit/slug.py", "textkit/words.py")
        subject = _Subject(name, repo, workload.SPEC, workload.CHANGE, *files)
        async for row in _measure(rig, stopwatch, subject):
            yield row


async def real_repositories(places: Sequence[str]) -> AsyncIterator[Measurement]:
    """Each is `PATH` or `PATH@COMMIT`, whose merged change the scripted builder applies."""
    for place in places:
        path, _, commit = place.partition("@")
        source = SourceRepo(Path(path))
        change = source.change(commit) if commit else source.recent_changes(1)[0]
        async with rigged() as rig:
            patch = rig.folder / "merged/change.patch"
            patch.parent.mkdir()
            patch.write_bytes(source.patch(change))
            stopwatch = await _serve(rig, patch.parent)
            rig.script.usual[replies.GATE] = replies.accept(change.title)
            repo = rig.github.create_repo("bench/project", {})
            source.copy(change.parent, repo.bare)
            repo.ci.jobs = {"test": "true"}

            changed = next(filter(_is_code, change.paths))
            others = set(filter(_is_code, repo.bare.paths("main"))) - set(change.paths)
            other = min(others, key=lambda path: _distance(path, changed))
            apply = replies.run(f"git apply --index {shlex.quote(str(patch))}")
            name = Path(path).parent.name if Path(path).name == "repo" else Path(path).name
            subject = _Subject(name, repo, change.title, apply, changed, other)
            try:
                async for row in _measure(rig, stopwatch, subject):
                    yield row
            except AssertionError as error:  # The other repositories can still be measured.
                print(error, file=sys.stderr)
                rig.model.refusals.clear()
                yield Measurement(name, "the run stopped; see standard error", "READY", False)


async def long_suite() -> AsyncIterator[Measurement]:
    settings = f"test:\n  - command: python -m unittest\n    seconds: {LONG_LIMIT_SECONDS}\n"
    async with rigged() as rig:
        await _serve(rig)
        pull = _repository(rig, _slow_tests(3 * LONG_LIMIT_SECONDS), settings).open_pr(story.SPEC)
        rig.script.will(replies.BUILDER, workload.CHANGE, replies.finish("Add slugify"))
        pull.label(TRIGGER)
        seconds = await _until_pushed(pull)
        await until_ready(pull)
        verification = (await rig.run_of(pull)).verification
    assert verification
    nearby = verification.checks[-1].tests_passed or 0
    yield Measurement(
        f"a suite of three times its limit of {LONG_LIMIT_SECONDS} s",
        f"pushed after {seconds:.0f} s, with {nearby} nearby tests run",
        "pushed within the limit",
        seconds <= LONG_LIMIT_SECONDS and nearby > 0,
    )


async def fresh_sandbox() -> AsyncIterator[Measurement]:
    async with rigged() as rig:
        stopwatch = await _serve(rig)
        # By its name the step is an install. As a build, it would be run again for each tree.
        files = {"install.py": _FILL_MODULES, ".gitignore": "node_modules\n"}
        settings = "setup: python install.py\ntest: python -m unittest\n"
        pull = _repository(rig, files, settings).open_pr(story.SPEC)
        rig.script.will(replies.BUILDER, workload.CHANGE, replies.finish("Add slugify"))
        pull.label(TRIGGER)
        await until_ready(pull, PATIENCE)
        run = await rig.run_of(pull)
        await asyncio.to_thread(os.sync)  # Writing the install to the disk is no part of this.
        began = time.perf_counter()
        async with aclosing(stopwatch.open_again(run.head.tree, run.profile)) as sandbox:
            command = "wc -c < node_modules/package-0/file-0.js"
            answer = await sandbox.call("shell", command=command, seconds=60)
            seconds = time.perf_counter() - began
    assert int(answer["output"]) > 0
    measure = f"a fresh sandbox with {MODULES_MEGABYTES} MB of `node_modules`"
    yield Measurement(measure, f"{seconds:.2f} s", "2 s", seconds <= 2)


async def _measure(
    rig: Rig, stopwatch: _Stopwatch, subject: _Subject
) -> AsyncIterator[Measurement]:
    """One pull request installs. The base then moves, and a second is built and reviewed."""
    repo = subject.repo
    rig.script.will(replies.BUILDER, replies.hand_off("This one only installs."))
    first = repo.open_pr(subject.spec)
    first.label(TRIGGER)
    await until(lambda: has_ended(first), PATIENCE)
    await rig.settle(0)
    cold_install = stopwatch.set_up_seconds

    old = repo.bare.read("main", subject.other_file)
    repo.push("main", {subject.other_file: f"{_comment(subject.other_file)}\n{old}"})
    stopwatch.reset()
    rig.script.will(replies.BUILDER, subject.change, replies.finish("Make the change"))
    pull = repo.open_pr(subject.spec)
    pull.label(TRIGGER)
    to_push = await _until_pushed(pull)
    to_ready = to_push + await until_ready(pull, PATIENCE)
    await rig.settle(0)
    warm_install = stopwatch.set_up_seconds
    plain = await _plain_run(rig, stopwatch, pull)
    name = subject.name
    yield _in_runs(f"{name}: label to push, after the base has moved", to_push, plain, 1.4)
    yield _in_runs(f"{name}: label to READY", to_ready, plain, 1.6)

    path = subject.changed_file
    _review(rig, pull, replies.run(f"sed -i '1i {_comment(path)}' {shlex.quote(path)}"))
    review_round = await _until_pushed(pull)
    await rig.settle(0, PATIENCE)
    measure = f"{name}: a review round that changes one file, to the push"
    yield _in_runs(measure, review_round, plain, 1.2)

    stopwatch.reset()
    _review(rig, pull, None)
    await rig.settle(0, PATIENCE)
    assert not rig.script.unplayed, pull.bot_comments[0].body
    checks = stopwatch.checks
    yield Measurement(f"{name}: a round that changes nothing", f"{checks} checks", "0", not checks)

    installs = f"{warm_install:.1f} s against {cold_install:.1f} s"
    holds = warm_install <= cold_install / 5
    yield Measurement(f"{name}: set-up after the base has moved", installs, "a fifth", holds)


async def _plain_run(rig: Rig, stopwatch: _Stopwatch, pull: Pull) -> float:
    """The seconds that the same commands take, one after another, with nothing asked of them."""
    run = await rig.run_of(pull)
    assert run.verification
    were_run = [check.command for check in run.verification.checks]
    seconds = 0.0
    async with aclosing(stopwatch.open_again(run.head.tree, run.profile)) as sandbox:
        for _, step in run.profile.checks():
            if any(command.endswith(step.command) for command in were_run):
                call = {"command": step.command, "cwd": step.cwd, "seconds": 600, "env": {}}
                seconds += (await sandbox.call("check", **call))["seconds"]
    return seconds


def _review(rig: Rig, pull: Pull, edit: Turn | None) -> None:
    rig.script.will(replies.FEEDBACK, replies.triage("fix"))
    if edit:
        rig.script.will(replies.BUILDER, edit, replies.finish("Add a comment"))
    else:
        rig.script.will(replies.BUILDER, replies.finish(outcome="declined"))
    pull.comment("Please add a comment." if edit else "Is another comment needed?")


async def _serve(rig: Rig, *mounted: Path) -> _Stopwatch:
    """In this process, so that the sandboxes can be watched, with the operator's own for set-up."""
    operator = Settings()
    settings = sandbox_settings(operator)
    settings["sandbox_toolchains"] = (*operator.sandbox_toolchains, *mounted)
    await rig.serve(**settings, limits=NO_QUIET, sweep_seconds=NEVER)
    stopwatch = _Stopwatch(rig.server.services.sandboxes)
    stopwatch.attach()
    return stopwatch


def _repository(rig: Rig, files: dict[str, str], settings: str) -> Repo:
    repo = workload.repository(rig)
    repo.push("main", files | {".frankie/config.yml": settings})
    repo.ci.jobs = {"test": "true"}
    return repo


def _slow_tests(seconds: int) -> dict[str, str]:
    return {f"tests/test_sleep_{number}.py": _SLEEPING_TEST for number in range(seconds)}


async def _until_pushed(pull: Pull) -> float:
    head = pull.head
    rounds = len(pull.labellings)

    def is_over() -> bool:
        return pull.head != head or (len(pull.labellings) > rounds + 2 and has_ended(pull))

    seconds = await seconds_until(is_over, PATIENCE)
    assert pull.head != head, pull.bot_comments[0].body
    return seconds


def _in_runs(measure: str, seconds: float, plain: float, target: float) -> Measurement:
    runs = seconds / plain
    figure = f"{runs:.2f} runs ({seconds:.1f} s against {plain:.1f} s)"
    return Measurement(measure, figure, f"{target:g}", runs <= target)


def _is_code(path: str) -> bool:
    return is_source(path) and not belongs_to_tests(path)


def _distance(path: str, other: str) -> tuple[bool, bool, str]:
    """For choosing an ordinary module beside another. Packaging reads some `__init__.py`."""
    return Path(path).parent != Path(other).parent, "__init__" in path, path


def _comment(path: str) -> str:
    """For a file's first line, where no linter wants blank lines around it."""
    return "# A comment." if path.endswith((".py", ".rb")) else "// A comment."
