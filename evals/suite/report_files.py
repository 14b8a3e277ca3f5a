"""The report's files: begun, taken up again, and saved whole."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from evals.suite.case import Case
from evals.suite.markdown import MARK, markdown
from evals.suite.report import CaseReport, SuiteReport, read_report
from evals.suite.scripted import is_scripted
from pipeline.errors import UserError


def open_report(
    file: Path, model: str, cases: list[Case], trials: int | None, trial_dollars: float
) -> SuiteReport:
    """A new report, or the one in `file` carried on. Cases may change if no trial is lost by it."""
    entries = [
        CaseReport(case.name, case.about.kind, case.about.origin, case.digest(), case.expect)
        for case in cases
    ]
    scripted = is_scripted(model)
    usual_trials = 1 if scripted else 3
    fresh = SuiteReport(
        model, scripted, version("frankie"), trials or usual_trials, trial_dollars, entries
    )
    _require_writable(file)
    if not file.exists() or not file.stat().st_size:
        return fresh

    earlier = read_report(file)
    fresh = replace(fresh, spent=earlier.spent, seconds=earlier.seconds)
    tried = {case.name: case for case in earlier.cases if case.trials}
    if not tried:
        return fresh
    difference = _difference(replace(earlier, cases=list(tried.values())), fresh)
    if difference:
        advice = "Choose another --out, or delete it to start again."
        raise UserError(f"{file} holds a run with {difference}. {advice}")

    most_made = max(len(case.trials) for case in tried.values())
    kept = [tried.get(entry.name, entry) for entry in entries]
    return replace(fresh, trials=max(trials or earlier.trials, most_made), cases=kept)


def _require_writable(file: Path) -> None:
    if file.suffix == ".md" or not file.name or file.is_dir():
        raise UserError(
            f"--out names the JSON report, as in report.json, and {file} cannot be that."
        )
    page = file.with_suffix(".md")
    if page.is_file() and not page.read_bytes().startswith(MARK.encode()):
        raise UserError(f"The readable report would overwrite {page}. Choose another --out.")


def save_report(file: Path, report: SuiteReport) -> None:
    write_whole(file, report.encode())
    write_whole(file.with_suffix(".md"), markdown(report).encode())


def write_whole(file: Path, content: bytes) -> None:
    """Replace the file in one step, so that a kill never leaves half of it."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_name(f".{file.name}.partial")
        partial.write_bytes(content)
        partial.replace(file)
    except OSError as error:
        raise UserError(f"{file} cannot be written: {error.strerror}.") from error


def _difference(earlier: SuiteReport, wanted: SuiteReport) -> str:
    """What keeps `earlier` from being carried on as `wanted`, or nothing."""
    if earlier.model != wanted.model:
        return f"the model {earlier.model}"
    if earlier.trial_dollars != wanted.trial_dollars:
        return f"--trial-dollars {earlier.trial_dollars:g}"
    if earlier.frankie != wanted.frankie:
        return f"Frankie {earlier.frankie}"
    digests = {case.name: case.digest for case in wanted.cases}
    names = ", ".join(case.name for case in earlier.cases if digests.get(case.name) != case.digest)
    return f"trials of cases that have changed or are now left out: {names}" if names else ""
