"""The examiner: a worker that writes tests from the spec and the base, blind to the change."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from pydantic import Field

from guardrails.integrity.paths import belongs_to_tests, is_test_file
from guardrails.secrets import redact
from pipeline.actions import ExamWritten, WriteExam
from pipeline.background import stop
from pipeline.engine.job import Job
from pipeline.engine.journal import Process, Stop
from pipeline.engine.recipes import render
from pipeline.engine.tools import Arguments, Decision, ToolContext, ToolError, verdict
from pipeline.environment.prepare import prepare
from pipeline.environment.search import wait_for_search
from pipeline.errors import (
    Blocked,
    DailyCapReached,
    Gone,
    LeaseLost,
    OutOfTime,
    RunCapReached,
    Unavailable,
    UserError,
)
from pipeline.examination.facts import Coverage, Exam, Purpose
from pipeline.examination.grading import ExamRun, is_named, sources_of
from pipeline.examination.runs import as_bytes, load_files, on_base, run_on_base, store_files
from pipeline.examination.signatures import new_signatures
from pipeline.hashing import digest
from pipeline.ports.sandbox import Sandbox, SetUpFailed
from pipeline.rules.examination import exam_to_write
from pipeline.run.backoff import CRASHES_ALLOWED
from pipeline.stages.agent_runner import outline, run_worker, spec_brief, without_verdict
from pipeline.stages.context import Context
from pipeline.stages.plan_sandbox import PlanSandbox
from pipeline.text.markdown import clip
from pipeline.verification.results import some
from pipeline.verification.tree_checks import TreeChecks

log = logging.getLogger(__name__)

MAX_BYTES = 200_000
MAX_TESTS = 200
NO_COMMAND = "no test command is known for this repository"
SHARE_SPENT = "its share of the pull request's dollars is spent"

_WAITS = (OutOfTime, Unavailable, RunCapReached, DailyCapReached)


class CriterionTests(Arguments):
    number: int
    tests: list[str] = Field(
        [], max_length=50, description="The names of its test functions, or their titles."
    )
    untestable: str = Field("", max_length=300, description="If it has none: why no test can.")


class ExamDecision(Decision):
    """Submit the new test files in your workspace. All else that you changed is thrown away."""

    tool = "exam_submit"
    criteria: list[CriterionTests] = Field([], description="One entry for each criterion.")
    needs_names: bool = Field(
        False, description="Some criterion cannot be tested until the builder has chosen names."
    )
    control: str = Field("", max_length=200, description="The name or title of your control test.")
    unclear: list[Annotated[str, Field(max_length=400)]] = Field(
        [], max_length=5, description="What you left untested as the spec has two readings of it."
    )
    obstacle: str = Field(
        "", max_length=300, description="Only if no test can be run here: what is broken."
    )


async def write_exam(action: WriteExam, context: Context) -> ExamWritten:
    """One round of the examiner. If it fails, the tests of its earlier rounds stand."""
    earlier = context.run.examination.exam or Exam()
    exam = replace(earlier, criteria=tuple(one.text for one in context.run.spec.criteria))
    if action.purpose is Purpose.NAMES:
        signatures = await signatures_of(context, action.tree)
        exam = replace(exam, needs_names=False, signatures=signatures)
    try:
        examiner = await _Examiner.start(context, action, exam)
        return await examiner.work()
    except (*_WAITS, LeaseLost, Gone):
        raise
    except Exception as error:
        is_lasting = isinstance(error, Blocked | SetUpFailed | UserError)
        if not is_lasting and context.run.backoff.crashes < CRASHES_ALLOWED:
            raise
        log.warning("The examiner of %s failed: %s", context.claim.address, error)
        return _failed(action.purpose, exam, str(error), dollars=0)


@asynccontextmanager
async def examiner_beside(context: Context) -> AsyncIterator[None]:
    """While the block runs, let the examiner do what needs no change, and then wait for it.

    What it cannot finish here, a later `WriteExam` takes up from its journal.
    """
    action = exam_to_write(context.run, context.snapshot, context.run.head.tree)
    if not action or not context.run.profile.test:  # The change may bring the first test command.
        yield
        return

    async def write() -> None:
        try:
            written = await write_exam(action, context)
        except Exception as error:  # It must not cost the builder its round.
            log.info("The examiner of %s will go on later: %r", context.claim.address, error)
            return
        await context.report(written)

    task = asyncio.create_task(write())
    try:
        yield
        await task
    except (OutOfTime, Unavailable):  # To cancel it now would waste the call that it has begun.
        await task
        raise
    finally:
        await stop(task)


async def signatures_of(context: Context, tree: str) -> tuple[str, ...]:
    """The public declarations that `tree` adds to the base."""
    if context.run.work.candidate:
        await context.restore(context.run.work.candidate)
    changes = await context.repo.changes(await context.fork_point(), tree)
    return await asyncio.to_thread(new_signatures, changes)


@dataclass(frozen=True)
class _Examiner:
    context: Context
    purpose: Purpose
    exam: Exam
    tree: str  # The change, from which only the plan is taken.
    base: TreeChecks
    workspace: str  # The base, with the files of its earlier rounds.

    @classmethod
    async def start(cls, context: Context, action: WriteExam, exam: Exam) -> "_Examiner":
        if action.tree != context.run.head.tree and context.run.work.candidate:
            await context.restore(context.run.work.candidate)
        base = on_base(await prepare(context, action.tree), await context.fork_point())
        if not base.profile.test:
            raise Blocked(NO_COMMAND)
        files = as_bytes(await load_files(context, exam.files))
        workspace = await context.repo.write(base.tree, files) if files else base.tree
        return cls(context, action.purpose, exam, action.tree, base, workspace)

    async def work(self) -> ExamWritten:
        run = self.context.run
        limits = self.context.snapshot.limits
        dollars_left = limits.examiner_share * run.cap(limits) - run.examination.dollars
        if dollars_left <= 0:
            raise Blocked(SHARE_SPENT)
        brief = await self._brief()
        inbox: dict[str, str] = {}
        job = Job(
            f"examiner-{run.examination.rounds}-{digest(self.workspace, brief)[:8]}",
            "examiner",
            brief,
            partial(PlanSandbox, self.context, self._open_sandbox, inbox),
            tools=[verdict(ExamDecision, self._check)],
            inbox=inbox,
            max_dollars=dollars_left,
        )
        process = await run_worker(self.context, job, [ExamDecision.tool])
        if not process.verdict:
            return _failed(self.purpose, self.exam, _why_no_verdict(process), process.cost)
        decision = ExamDecision.model_validate(process.verdict.content)
        if decision.obstacle.strip():
            reason = f"it could run no test here. {decision.obstacle}"
            return _failed(self.purpose, self.exam, reason, process.cost)
        exam = replace(
            self.exam,
            files=await store_files(self.context, await self._files(process.patch)),
            coverage=self._coverage(decision),
            needs_names=decision.needs_names and self.purpose is Purpose.CRITERIA,
            failure="",
            controls=self._controls(decision),
            unclear=self._unclear(decision),
        )
        return ExamWritten(exam, self.purpose, process.cost)

    async def _brief(self) -> str:
        """It holds nothing from the pull request's commits but `exam.signatures`."""
        examination = self.context.run.examination
        files = await load_files(self.context, self.exam.files)
        return render(
            "briefs/examiner.md",
            spec=spec_brief(self.context),
            purpose=self.purpose,
            checks=[check for check in self.base.profile.checks() if check[0] in ("build", "test")],
            files=outline(await self.context.repo.blobs(self.base.tree)),
            own_files=sorted(files),
            earlier_criteria=examination.exam.criteria if examination.exam else (),
            exam=self.exam,
            shown=examination.to_replace,
            shown_sources=sources_of(examination.to_replace, files),
            dropped=sorted(examination.dropped),
        )

    async def _open_sandbox(self, patch: bytes) -> Sandbox:
        base = await self._base_now()
        return self.context.sandbox(self.workspace, await base.environment(), patch)

    async def _base_now(self) -> TreeChecks:
        """The base's checks under the plan as it is now: a better one may have been found."""
        await wait_for_search(self.context)
        return on_base(await prepare(self.context, self.tree), self.base.tree)

    async def _files(self, patch: bytes) -> dict[str, str]:
        """The examiner's own files: those on the tests' side that the base does not have."""
        repo = self.context.repo
        tree = await repo.apply(self.workspace, patch) if patch else self.workspace
        if not tree:
            raise Blocked("The sandbox returned a patch that does not apply.")
        if tree == self.base.tree:
            return {}
        files = {}
        for change in await repo.changes(self.base.tree, tree):
            if change.before is None and change.after is not None and belongs_to_tests(change.path):
                files[change.path] = change.after.decode(errors="replace")
        return files

    def _coverage(self, decision: ExamDecision) -> tuple[Coverage, ...]:
        """What is said now is added to what earlier rounds said of the same criterion."""
        known = {one.criterion: one for one in self.exam.coverage}
        for entry in decision.criteria:
            criterion = self.exam.criteria[entry.number - 1]
            earlier = known.get(criterion, Coverage(criterion))
            tests = dict.fromkeys([*earlier.tests, *(title[:200] for title in entry.tests)])
            known[criterion] = Coverage(criterion, tuple(tests), entry.untestable)
        return tuple(known[criterion] for criterion in self.exam.criteria if criterion in known)

    def _controls(self, decision: ExamDecision) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, [*self.exam.controls, decision.control])))

    def _unclear(self, decision: ExamDecision) -> tuple[str, ...]:
        """New criteria may settle what was unclear of the old."""
        earlier = () if self.purpose is Purpose.CRITERIA else self.exam.unclear
        return tuple(dict.fromkeys([*earlier, *map(redact, decision.unclear)]))

    async def _check(self, tool_context: ToolContext, decision: ExamDecision) -> None:
        """Send back an exam that could stop a right change, or let a wrong one through unseen."""
        if decision.obstacle.strip():
            return
        count = len(self.exam.criteria)
        if any(not 1 <= entry.number <= count for entry in decision.criteria):
            raise ToolError(f"The criteria are numbered 1 to {count}.")
        files = await self._files(tool_context.workspace.patch)
        if not any(map(is_test_file, files)) and any(entry.tests for entry in decision.criteria):
            raise ToolError(
                "You have added no test file. Put your tests in a new file that is named and "
                "placed as the repository's are. One that a command made needs `git add`."
            )
        if sum(map(len, files.values())) > MAX_BYTES:
            raise ToolError(f"Your files may hold {MAX_BYTES:,} characters in all.")
        if files:
            run = await run_on_base(await self._base_now(), files)
            _check_control(run, decision.control)
            controls = run.controls(self._controls(decision))
            _check_run(run.without(controls), self._coverage(decision))


def _check_control(run: ExamRun, title: str) -> None:
    """Where files do not compile until the change is made, no test is reported on the base."""
    if not title or not run.tests():
        return
    names = run.controls([title])
    if len(names) != 1 or not names.issubset(run.failing()):
        raise ToolError(
            f"The control must be one test that fails. These fail: {some(run.failing())}"
        )


def _check_run(run: ExamRun, coverage: tuple[Coverage, ...]) -> None:
    if run.ran_nothing():
        raise ToolError(
            "The repository's test command ran none of your tests. Name, place and write them "
            "as its own are, and skip none. If the command itself is broken, say so in "
            f"`obstacle`.\n{clip(run.output, 3000)}"
        )
    tests = run.tests()
    if len(tests) > MAX_TESTS:
        raise ToolError(f"Submit at most {MAX_TESTS} tests.")
    titles = [title for one in coverage for title in one.tests]
    stray = []
    for name in run.failing():
        if not any(is_named(name, run.file_of(tests[name][0]), title) for title in titles):
            stray.append(name)
    if stray:
        raise ToolError(
            f"These fail on the code as it is, and are listed under no criterion: {some(stray)}. "
            "A test of what should stay must pass now. Fix, list or remove each."
        )


def _why_no_verdict(process: Process) -> str:
    is_out_of_dollars = process.stopped and process.stopped.stop is Stop.DOLLARS
    return SHARE_SPENT if is_out_of_dollars else without_verdict(process)


def _failed(purpose: Purpose, exam: Exam, reason: str, dollars: float) -> ExamWritten:
    first_line = redact(reason).strip().partition("\n")[0]
    failure = first_line[:300] or "it gave no reason"
    return ExamWritten(replace(exam, failure=failure), purpose, dollars)
