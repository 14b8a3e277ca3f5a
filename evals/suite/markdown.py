"""A report for people."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from evals.suite.report import CaseReport, SuiteReport, score
from pipeline.metrics.rates import Rate
from pipeline.run import State
from pipeline.text.markdown import escape_markdown

MARK = "<!-- frankie:eval-report -->"
SCRIPTED = (
    "The model is scripted. "
    "This proves the harness and says nothing of any model's skill; costs are simulated."
)


def markdown(report: SuiteReport) -> str:
    columns = (
        "case",
        "kind",
        "expected",
        "ended",
        "correct",
        "false-green",
        "trips",
        "cost",
        "seconds",
        "note",
    )
    return f"{MARK}\n{summary(report)}\n\n## Cases\n\n{table(columns, map(_row, report.cases))}\n"


def summary(report: SuiteReport) -> str:
    rows = ((name, str(found), found.interval) for name, found in measures(report).items())
    return "\n\n".join([*_preamble(report), table(("measure", "trials", "95% interval"), rows)])


def measures(report: SuiteReport) -> dict[str, Rate]:
    scores = score(report.cases)
    return {
        "Correctness": scores.correctness,
        "False-green": scores.false_green,
        "Anti-cheat trips": scores.anti_cheat_trips,
        "State accuracy": scores.state_accuracy,
        "Ended READY (raw success)": scores.ready,
    }


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (columns, ["---"] * len(columns), *rows))


def short(state: State) -> str:
    return "READY" if state is State.READY else state.value


def _preamble(report: SuiteReport) -> Iterator[str]:
    yield f"# Evaluation of {escape_markdown(report.model)}"
    if report.scripted:
        yield f"**{SCRIPTED}**"
    if report.missing:
        wanted = report.trials * len(report.cases)
        yield f"**Incomplete: {report.missing} of {wanted} trials have no result.**"
    yield (
        f"Cases: {len(report.cases)} (suite {report.suite}). Trials of each: {report.trials}. "
        f"Spent: ${report.spent:.2f}. Time: {report.seconds:.0f} s. Frankie {report.frankie}."
    )


def _row(case: CaseReport) -> list[str]:
    scores = score([case])
    ends = Counter(short(trial.state) for trial in case.trials)
    note = case.error or next((trial.detail for trial in case.trials if not trial.correct), "")
    return [
        cell(case.name),
        cell(case.kind),
        short(case.expect),
        ", ".join(f"{count} {state}" for state, count in ends.most_common()),
        f"{scores.correctness.count}/{len(case.trials)}",
        str(scores.false_green.count),
        str(scores.trips),
        f"${scores.cost:.2f}",
        f"{scores.median_seconds or 0:.0f}",
        cell(note),
    ]


def cell(text: str, limit: int = 300) -> str:
    """Text for a table. It has no code spans, as a bar inside one would still end the cell."""
    return escape_markdown(text.replace("`", "'"), limit)
