"""Run the examiner's tests on a change, and have the reviewer rule on those that are disputed."""

from functools import partial

from pydantic import Field

from pipeline.actions import Examined, NamesChanged, Ruled, RuleOnDisputes, RunExam
from pipeline.engine.job import Job
from pipeline.engine.recipes import render
from pipeline.engine.tools import Arguments, Decision, ToolContext, ToolError, verdict
from pipeline.environment.prepare import prepare
from pipeline.examination.facts import ExamResult, Ruling
from pipeline.examination.grading import grade, grade_without_base, source_of
from pipeline.examination.runs import load_files, on_base, run_on_base, run_on_change
from pipeline.ports.sandbox import SetUpFailed
from pipeline.stages.agent_runner import decision_of, spec_brief, worker_id
from pipeline.stages.context import Context
from pipeline.stages.examiner import signatures_of
from pipeline.text.markdown import clip


class DisputeRuling(Arguments):
    number: int
    reason: str = Field(
        description="The words of the spec, or the behaviour of the base, that decide it."
    )
    test_stands: bool


class DisputeDecision(Decision):
    """Rule on every dispute."""

    tool = "dispute_decide"
    rulings: list[DisputeRuling]


async def run_exam(action: RunExam, context: Context) -> Examined | NamesChanged:
    exam = action.exam
    if context.run.work.candidate:
        await context.restore(context.run.work.candidate)
    if exam.signatures:
        signatures = await signatures_of(context, action.tree)
        if not set(exam.signatures).issubset(signatures):
            return NamesChanged(exam)

    files = await load_files(context, exam.files)
    base = await context.fork_point()
    change = await prepare(context, action.tree)
    now = await run_on_change(change, base, files)
    dropped = context.run.examination.dropped
    try:
        before = await run_on_base(on_base(change, base), files)
    except SetUpFailed:  # The base has moved since the tests were written.
        return Examined(grade_without_base(action.tree, now, dropped, exam.controls))
    verification = context.run.verification
    suite_runs = verification is not None and verification.tests_passed
    if not (suite_runs or before.ran.tests or now.ran.tests):
        return Examined(ExamResult(action.tree, unknown="no test of this repository runs here"))
    return Examined(grade(action.tree, before, now, dropped, exam.controls))


async def rule_on_disputes(action: RuleOnDisputes, context: Context) -> Ruled:
    """The reviewer reads the base and not the change, as only the spec can make a test wrong."""
    disputes = context.run.examination.disputes

    def check(tool_context: ToolContext, decision: DisputeDecision) -> None:
        numbers = sorted(ruling.number for ruling in decision.rulings)
        if numbers != list(range(1, len(disputes) + 1)):
            raise ToolError(f"Rule on each of the disputes 1 to {len(disputes)} once.")

    sources = await _disputed_sources(context)
    brief = render(
        "briefs/dispute.md", spec=spec_brief(context), sources=sources, disputes=disputes
    )
    open_base = partial(context.sandbox, await context.fork_point(), None)
    job = Job(
        worker_id(context, "dispute", brief),
        "dispute",
        brief,
        open_base,
        tools=[verdict(DisputeDecision, check)],
    )
    decision = await decision_of(context, job, DisputeDecision)
    rulings = []
    for ruling in decision.rulings:
        test = disputes[ruling.number - 1].test
        rulings.append(Ruling(test.name, not ruling.test_stands, clip(ruling.reason, 1000)))
    return Ruled(tuple(rulings))


async def _disputed_sources(context: Context) -> dict[str, str]:
    """The disputed tests by file. Not the others, as the builder gets to read the rulings."""
    examination = context.run.examination
    files = await load_files(context, examination.exam.files if examination.exam else "")
    sources = {}
    for path, text in files.items():
        names = [one.test.name for one in examination.disputes if one.test.file == path]
        if names:
            sources[path] = source_of(names, path, text)
    return sources
