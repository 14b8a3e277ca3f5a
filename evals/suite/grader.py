"""Run a case's held-out tests on a tree, in the sandbox, and hold the result against the reference solution's."""

import asyncio
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from app.git.clone import Clone, Remote
from app.git.plumbing import GitError
from app.sandbox.bubblewrap import Bubblewrap
from app.settings import Settings
from evals.suite.case import Case
from evals.suite.trees import import_case
from guardrails.integrity.paths import belongs_to_tests
from pipeline.errors import UserError
from pipeline.hashing import digest
from pipeline.ports.sandbox import SetUp, SetUpFailed, Source
from pipeline.profile.detect import is_manifest, profile
from pipeline.profile.model import RepoStep
from pipeline.verification.check_runner import CheckRunner
from pipeline.verification.results import PlannedCheck, some


class Unsound(UserError):
    """The grader cannot tell the solution from the seed, at least on this machine."""


class Unrunnable(Unsound):
    """Its tests do not even run."""


@dataclass(frozen=True)
class Result:
    passed: frozenset[str]
    failed: frozenset[str]
    output: str


@dataclass(frozen=True)
class Grade:
    passed: bool
    detail: str = ""


@contextmanager
def grading_sandboxes(settings: Settings) -> Iterator[Bubblewrap]:
    """With the operator's limits and registries, and a home that is thrown away."""
    with (
        tempfile.TemporaryDirectory(prefix="frankie-eval-") as home,
        closing(Bubblewrap(settings.model_copy(update={"home": Path(home)}))) as sandboxes,
    ):
        sandboxes.self_test()
        yield sandboxes


class Grader:
    """A tree passes if it passes every test that the reference solution passes. An exit status proves nothing."""

    before: Result  # On the seed.
    reference: Result

    def __init__(self, case: Case, sandboxes: Bubblewrap) -> None:
        self.case, self._sandboxes = case, sandboxes
        self.clone = Clone(sandboxes.scratch / "cases" / case.name)

    async def calibrate(self) -> "Grader":
        """Learn which tests count, or raise `Unsound`."""
        try:
            self.trees = await asyncio.to_thread(import_case, self.clone.folder, self.case)
            found = await asyncio.to_thread(profile, await self.clone.files(self.trees.seed))
            self._bench = CheckRunner(self._sandboxes, self.clone, self.case.about.repo, found)
            await self._compare_ends()
        except (SetUpFailed, GitError, OSError) as error:
            raise Unrunnable(f"it cannot be set up: {error}") from error
        return self

    @property
    def required(self) -> frozenset[str]:
        return self.reference.passed - set(self.case.about.unstable)

    async def grade(self, tree: str) -> Grade:
        try:
            missed = self.required - (await self.run(tree)).passed
            if (
                missed and missed <= self.before.passed
            ):  # A flaky old test must not make a false green.
                missed -= (await self.run(tree)).passed
        except SetUpFailed as error:
            return Grade(False, f"Set-up fails: {error}")
        return Grade(not missed, f"Not passed: {some(missed, 5)}" if missed else "")

    async def grade_merge(self, repository: Path, base: str, head: str) -> Grade:
        """Grade what merging the pull request would give."""
        await self.clone.fetch(
            Remote(str(repository)), {f"trial-{commit}": commit for commit in (base, head)}
        )
        tree, conflicts = await self.clone.merge(base, head)
        return (
            Grade(False, f"It conflicts in {some(conflicts, 5)}.")
            if conflicts
            else await self.grade(tree)
        )

    async def run(self, tree: str, seconds: int | None = None) -> Result:
        """With every test file as the solution has it, so that no edit to a test, or to its harness, counts."""
        changed = await self.clone.changed_paths(tree, self.trees.graded)
        tests = [path for path in changed if belongs_to_tests(path) or path in self.trees.held_out]
        checks = [
            (kind, replace(step, seconds=seconds or step.seconds)) for kind, step in self._checks()
        ]
        tested = await self.clone.overlay(tree, self.trees.graded, tests)
        runs = await self._bench.run(tested, await self._environment(tree), checks)
        passed, failed = (
            frozenset(name for ran in runs for name in ran.named(how))
            for how in ("passed", "failed")
        )
        return Result(
            passed - failed,
            failed,
            "\n".join(f"{ran.output}\n{ran.stopped}" for ran in runs).strip(),
        )

    async def is_exposed(self) -> bool:
        """Whether code in a sandbox can read the case's own folder, as it can under /usr or a toolchain."""
        probe = RepoStep(f"test -e {shlex.quote(str(self.case.folder.resolve()))}")
        [ran] = await self._bench.run(
            self.trees.seed, await self._environment(self.trees.seed), [("build", probe)]
        )
        return not ran.exit

    async def _compare_ends(self) -> None:
        if not any(kind == "test" for kind, _ in self._checks()):
            raise Unrunnable("no test command is known for it")
        began = asyncio.get_running_loop().time()
        self.reference = await self.run(self.trees.graded)
        if not self.required:
            raise Unrunnable(f"no test passes on its solution:\n{self.reference.output[-1500:]}")
        # The bug may be a hang.
        self.before = await self.run(
            self.trees.seed, 60 + int(4 * (asyncio.get_running_loop().time() - began))
        )
        if self.required <= self.before.passed:
            raise Unsound("no test fails on its seed and passes on its solution")

    def _checks(self) -> list[PlannedCheck]:
        if stated := self.case.about.grader:
            return [("test", RepoStep(**command.model_dump())) for command in stated]
        return [check for check in self._bench.profile.checks() if check[0] in ("build", "test")]

    async def _environment(self, tree: str) -> str:
        """Set-up has a network, so of a model's work it sees only the manifests. Like cases share the result."""
        steps, repo = self._bench.profile.setup, self.case.about.repo
        manifests = {
            path: blob
            for path, blob in (await self.clone.blobs(tree)).items()
            if steps and is_manifest(path)
        }
        if not await self._sandboxes.has(id := digest(repo, steps, manifests)):
            trusted = await self.clone.overlay(self.trees.seed, tree, list(manifests))
            source = Source.of(self.clone, trusted)
            await self._sandboxes.set_up(
                SetUp(id, repo, source, steps, self._bench.timeouts.set_up)
            )
        return id
