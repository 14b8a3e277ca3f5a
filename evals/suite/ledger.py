"""The report's files: begun, taken up again, and saved whole."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from evals.suite.case import Case
from evals.suite.markdown import MARK, markdown
from evals.suite.report import CaseReport, Report, read_report
from evals.suite.scripted import is_scripted
from pipeline.errors import UserError


def open_report(
    file: Path, model: str, cases: list[Case], trials: int | None, trial_dollars: float
) -> Report:
    """A file that is there already is carried on. Cases may come, go or change, so long as no trial is lost by it."""
    entries = [
        CaseReport(case.name, case.about.kind, case.about.origin, case.digest(), case.expect)
        for case in cases
    ]
    scripted = is_scripted(model)
    fresh = Report(
        model,
        scripted,
        version("frankie"),
        trials or (1 if scripted else 3),
        trial_dollars,
        entries,
    )
    if file.suffix == ".md" or not file.name or file.is_dir():
        raise UserError(
            f"--out names the JSON report, as in report.json, and {file} cannot be that."
        )
    if (page := file.with_suffix(".md")).is_file() and not page.read_bytes().startswith(
        MARK.encode()
    ):
        raise UserError(f"The readable report would overwrite {page}. Choose another --out.")
    earlier = read_report(file) if file.exists() and file.stat().st_size else fresh
    made = {case.name: case for case in earlier.cases if case.trials}
    if differs := made and _difference(replace(earlier, cases=list(made.values())), fresh):
        raise UserError(
            f"{file} holds a run with {differs}. Choose another --out, or delete it to start again."
        )
    wanted = max(
        [
            trials or (earlier if made else fresh).trials,
            *(len(case.trials) for case in made.values()),
        ]
    )
    kept = [made.get(entry.name, entry) for entry in entries]
    return replace(fresh, trials=wanted, cases=kept, spent=earlier.spent, seconds=earlier.seconds)


def save_report(file: Path, report: Report) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        for path, content in (
            (file, report.encode()),
            (file.with_suffix(".md"), markdown(report).encode()),
        ):
            (partial := path.with_name(f".{path.name}.partial")).write_bytes(content)
            partial.replace(path)
    except OSError as error:
        raise UserError(f"{file} cannot be written: {error.strerror}.") from error


def _difference(earlier: Report, wanted: Report) -> str:
    if earlier.model != wanted.model:
        return f"the model {earlier.model}"
    if earlier.trial_dollars != wanted.trial_dollars:
        return f"--trial-dollars {earlier.trial_dollars:g}"
    if earlier.frankie != wanted.frankie:
        return f"Frankie {earlier.frankie}"
    digests = {case.name: case.digest for case in wanted.cases}
    names = ", ".join(case.name for case in earlier.cases if digests.get(case.name) != case.digest)
    return names and f"trials of cases that have changed or are now left out: {names}"
