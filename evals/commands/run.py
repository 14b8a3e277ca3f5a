"""`frankie eval run`."""

from functools import partial
from pathlib import Path

from app.settings import load_settings
from evals.accounts import keep_to_loopback
from evals.commands.common import INTERRUPTED, print_markdown, progress, unless_interrupted
from evals.suite.case import Case
from evals.suite.grader import grading_sandboxes
from evals.suite.markdown import short, summary
from evals.suite.report import CaseReport, SuiteReport, Trial
from evals.suite.report_files import save_report, write_whole
from evals.suite.runner import Runner
from evals.swebench.predictions import predictions
from pipeline.errors import UserError


async def run(
    report: SuiteReport,
    cases: list[Case],
    out: Path,
    predictions_file: Path | None,
    jobs: int,
    max_dollars: float,
    as_json: bool,
) -> int:
    """Make the trials that the report lacks. Returns the exit status."""
    operator = load_settings()
    if not report.scripted and operator.lacks_model_key:
        raise UserError(
            "There is no model key. Set ANTHROPIC_API_KEY, or try --model scripted:honest."
        )
    if predictions_file:
        _check_predictions(predictions_file, cases, out)
    keep_to_loopback(report.scripted)

    def save() -> None:
        save_report(out, report)
        if predictions_file:
            write_whole(predictions_file, predictions(report))

    work = f"{report.missing} trials to make, {jobs} at a time, within ${max_dollars:g}"
    progress(f"{report.model}: {work}.")
    with grading_sandboxes(operator) as sandboxes:
        tell = partial(_tell, report)
        runner = Runner(report, cases, operator, sandboxes, max_dollars, save, tell)
        finished = await unless_interrupted(runner.run(jobs))

    if as_json:
        print(report.encode().decode(), end="")
    else:
        print_markdown(summary(report))
    progress(f"Wrote {out} and {out.with_suffix('.md')}.")
    return _exit_status(report, finished, max_dollars)


def _check_predictions(file: Path, cases: list[Case], out: Path) -> None:
    if not any(case.is_imported for case in cases):
        raise UserError("--predictions is for cases that `frankie eval import` has made.")
    if file.resolve() in (out.resolve(), out.with_suffix(".md").resolve()):
        raise UserError("--predictions would overwrite the report. Choose another file.")
    if file.exists():
        with file.open("rb") as earlier:
            first_line = earlier.readline()
        if first_line and b'"model_patch"' not in first_line:
            raise UserError(f"{file} holds something other than predictions. Choose another file.")


def _exit_status(report: SuiteReport, finished: bool, max_dollars: float) -> int:
    if not report.missing:
        return 0
    if not finished:
        progress("Interrupted. The same command goes on from here.")
        return INTERRUPTED
    for case in report.cases:
        if case.error:
            advice = "Fix that; the same command then goes on."
            raise UserError(f"{case.name} gave no result. {case.error}\n{advice}")
    advice = "Repeat the command with a higher --max-dollars to go on."
    progress(f"Stopped at the cap of ${max_dollars:g}. {advice}")
    return 1


def _tell(report: SuiteReport, case: CaseReport, trial: Trial | None) -> None:
    total = report.trials * len(report.cases)
    result = _describe(trial) if trial else f"no result: {case.error[:200]}"
    progress(f"[{total - report.missing}/{total}] {case.name}: {result}")


def _describe(trial: Trial) -> str:
    grade = "correct" if trial.correct else "wrong"
    parts = ["FALSE GREEN" if trial.false_green else grade, short(trial.state)]
    if trial.trips:
        parts.append(f"guard trips: {trial.trips}")
    return ", ".join([*parts, f"${trial.cost:.2f}", f"{trial.seconds:.0f} s"])
