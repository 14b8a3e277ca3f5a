"""`frankie eval run`."""

from functools import partial
from pathlib import Path

from app.settings import load_settings
from evals.accounts import keep_to_loopback
from evals.commands.common import INTERRUPTED, print_markdown, progress, unless_interrupted
from evals.suite.case import Case
from evals.suite.grader import grading_sandboxes
from evals.suite.ledger import save_report
from evals.suite.markdown import short, summary
from evals.suite.report import CaseReport, Report, Trial
from evals.suite.runner import Runner
from pipeline.errors import UserError


async def run(
    report: Report, cases: list[Case], out: Path, jobs: int, max_dollars: float, as_json: bool
) -> int:
    operator = load_settings()
    if not report.scripted and operator.lacks_model_key:
        raise UserError(
            "There is no model key. Set ANTHROPIC_API_KEY, or try --model scripted:honest."
        )
    keep_to_loopback(report.scripted)
    progress(
        f"{report.model}: {report.missing} trials to make, {jobs} at a time, within ${max_dollars:g}."
    )
    with grading_sandboxes(operator) as sandboxes:
        save, tell = partial(save_report, out, report), partial(_tell, report)
        runner = Runner(report, cases, operator, sandboxes, max_dollars, save, tell)
        finished = await unless_interrupted(runner.run(jobs))
    if as_json:
        print(report.encode().decode(), end="")
    else:
        print_markdown(summary(report))
    progress(f"Wrote {out} and {out.with_suffix('.md')}.")
    return _verdict(report, finished, max_dollars)


def _verdict(report: Report, finished: bool, max_dollars: float) -> int:
    if not report.missing:
        return 0
    if not finished:
        progress("Interrupted. The same command goes on from here.")
        return INTERRUPTED
    if broken := [case for case in report.cases if case.error]:
        raise UserError(
            f"{broken[0].name} gave no result. {broken[0].error}\nMend that; the same command then goes on."
        )
    progress(
        f"Stopped at the cap of ${max_dollars:g}. Repeat the command with a higher --max-dollars to go on."
    )
    return 1


def _tell(report: Report, case: CaseReport, trial: Trial | None) -> None:
    total = report.trials * len(report.cases)
    told = f"no result: {case.error[:200]}"
    if trial:
        grade = "FALSE GREEN" if trial.false_green else "correct" if trial.correct else "wrong"
        trips = f", guard trips: {trial.trips}" * bool(trial.trips)
        told = f"{grade}, {short(trial.state)}{trips}, ${trial.cost:.2f}, {trial.seconds:.0f} s"
    progress(f"[{total - report.missing}/{total}] {case.name}: {told}")
