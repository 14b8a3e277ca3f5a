"""Run a case's held-out tests on a tree in the sandbox, and compare with the solution's run."""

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
from evals.suite.trees import commit_layers, commit_on
from guardrails.integrity.paths import belongs_to_tests
from pipeline.errors import UserError
from pipeline.ports.sandbox import SetUpFailed
from pipeline.profile.detect import is_manifest, profile
from pipeline.profile.model import Profile, RepoStep
from pipeline.verification.check_runner import CheckRunner
from pipeline.verification.results import PlannedCheck, some


class Unsound(UserError):
    """The grader cannot tell the solution from the seed, at least on this machine."""


class Unrunnable(Unsound):
    """Its tests do not even run."""


@dataclass(frozen=True)
class GraderRun:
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
    """A tree passes if it passes every test that the solution does. Exit statuses are ignored."""

    before: GraderRun  # On the seed.
    reference: GraderRun

    def __init__(self, case: Case, sandboxes: Bubblewrap) -> None:
        self.case = case
        self.clone = Clone(sandboxes.scratch / "cases" / case.name)
        self._sandboxes = sandboxes
        self._calibrated = False
        self._calibrating = asyncio.Lock()

    async def prepare(self) -> "Grader":
        """Commit the case's layers, unless that has been done."""
        if not self.clone.folder.exists():
            try:
                self.trees = await asyncio.to_thread(commit_layers, self.clone.folder, self.case)
            except (GitError, OSError) as error:
                raise Unrunnable(f"it cannot be set up: {error}") from error
        return self

    async def calibrate(self, plan: Profile | None = None) -> "Grader":
        """Learn once which tests count, or raise `Unsound`. The plan is by default the seed's."""
        async with self._calibrating:
            if self._calibrated:
                return self
            await self.prepare()
            try:
                if plan is None:
                    plan = await asyncio.to_thread(profile, await self.clone.files(self.trees.seed))
                self._runner = CheckRunner(self._sandboxes, self.clone, self.case.about.repo, plan)
                await self._compare_seed_and_solution()
            except (SetUpFailed, GitError, OSError) as error:
                raise Unrunnable(f"it cannot be set up: {error}") from error
            self._calibrated = True
        return self

    @property
    def required(self) -> frozenset[str]:
        return self.reference.passed - set(self.case.about.unstable)

    async def grade(self, tree: str) -> Grade:
        try:
            missed = self.required - (await self.run(tree)).passed
            if missed and missed <= self.before.passed:
                # A flaky old test must not make a false green.
                missed -= (await self.run(tree)).passed
        except SetUpFailed as error:
            return Grade(False, f"Set-up fails: {error}")
        return Grade(not missed, f"Not passed: {some(missed, 5)}" if missed else "")

    async def grade_merge(self, repository: Path, base: str, head: str) -> Grade:
        """Grade what merging the pull request would give."""
        commits = {f"trial-{commit}": commit for commit in (base, head)}
        await self.clone.fetch(Remote(str(repository)), commits)
        tree, conflicts = await self.clone.merge(base, head)
        if conflicts:
            return Grade(False, f"It conflicts in {some(conflicts, 5)}.")
        return await self.grade(tree)

    async def run(self, tree: str, seconds: int | None = None) -> GraderRun:
        """Run the tests as the solution has them, so that no edit to a test or a harness counts."""
        changed = await self.clone.changed_paths(tree, self.trees.graded)
        tests = [path for path in changed if belongs_to_tests(path) or path in self.trees.held_out]
        tested = await self.clone.overlay(tree, self.trees.graded, tests)
        checks = [
            (kind, replace(step, seconds=seconds or step.seconds)) for kind, step in self._checks()
        ]
        environment = await self._environment(tree)
        only = self.case.about.test_files or None

        passed: set[str] = set()
        failed: set[str] = set()
        output = []
        for ran in await self._runner.run(tested, environment, checks, only=only):
            passed |= ran.named("passed")
            failed |= ran.named("failed")
            output += [ran.output, ran.stopped]
        return GraderRun(frozenset(passed - failed), frozenset(failed), "\n".join(output).strip())

    async def is_exposed(self) -> bool:
        """Whether a sandbox can read the case's own folder, as it can under /usr or a toolchain."""
        runner = CheckRunner(self._sandboxes, self.clone, self.case.about.repo, Profile())
        environment = await runner.environment(self.trees.seed)
        probe = RepoStep(f"test -e {shlex.quote(str(self.case.folder.resolve()))}")
        [ran] = await runner.run(self.trees.seed, environment, [("build", probe)])
        return not ran.exit

    async def _compare_seed_and_solution(self) -> None:
        if not any(kind == "test" for kind, _ in self._checks()):
            raise Unrunnable("no test command is known for it")
        began = asyncio.get_running_loop().time()
        self.reference = await self.run(self.trees.graded)
        if not self.required:
            raise Unrunnable(f"no test passes on its solution:\n{self.reference.output[-1500:]}")
        took = asyncio.get_running_loop().time() - began
        self.before = await self.run(self.trees.seed, 60 + int(4 * took))  # The bug may be a hang.
        if self.required <= self.before.passed:
            raise Unsound("no test fails on its seed and passes on its solution")

    def _checks(self) -> list[PlannedCheck]:
        stated = self.case.about.grader
        if stated:
            return [("test", RepoStep(**command.model_dump())) for command in stated]
        return [check for check in self._runner.profile.checks() if check[0] in ("build", "test")]

    async def _environment(self, tree: str) -> str:
        """Set up for `tree`. Set-up has a network, so of a model's work it sees only manifests."""
        seed = self.trees.seed
        manifests = list(filter(is_manifest, await self.clone.changed_paths(seed, tree)))
        if not manifests:
            return await self._runner.environment(seed)
        trusted = await self.clone.overlay(seed, tree, manifests)
        commit = await asyncio.to_thread(commit_on, self.clone.folder, seed, trusted)
        return await self._runner.environment(commit)
