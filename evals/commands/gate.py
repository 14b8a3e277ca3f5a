"""`frankie eval gate`."""

from collections.abc import Iterator
from pathlib import Path

from evals.commands.common import print_json, print_markdown
from evals.suite.gate import CaseChange, GateOutcome, GateVerdict, SuiteTest, gate
from evals.suite.markdown import cell, measures, table
from evals.suite.report import SuiteReport, read_report, score

_EXIT_STATUS = {GateOutcome.PASSED: 0, GateOutcome.REFUSED: 1, GateOutcome.UNDECIDED: 2}


def compare(baseline_file: Path, candidate_file: Path, as_json: bool) -> int:
    """Print the gate's verdict, and return the exit status."""
    baseline = read_report(baseline_file)
    candidate = read_report(candidate_file)
    verdict = gate(baseline, candidate)
    if as_json:
        print_json({**vars(verdict), "baseline": _side(baseline), "candidate": _side(candidate)})
    else:
        print_markdown("\n\n".join(_paragraphs(verdict, baseline, candidate)))
    return _EXIT_STATUS[verdict.outcome]


def _side(report: SuiteReport) -> dict[str, object]:
    return {"model": report.model, "scores": score(report.cases)}


def _paragraphs(
    verdict: GateVerdict, baseline: SuiteReport, candidate: SuiteReport
) -> Iterator[str]:
    before = measures(baseline)
    after = measures(candidate)
    columns = ("measure", f"baseline {cell(baseline.model)}", f"candidate {cell(candidate.model)}")
    yield table(columns, [(name, str(before[name]), str(after[name])) for name in before])
    yield table(("over the suite", "p", "refused at", "result"), map(_suite_row, verdict.suite))

    columns_of_cases = ("case", "measure", "baseline", "candidate", "change", "p")
    if verdict.changes:
        yield table(columns_of_cases, map(_case_row, verdict.changes))
    else:
        yield "No case changed."

    yield f"An equal model is refused at most 1 time in {1 / verdict.error_rate:.0f}."
    yield _sensitivity(verdict.detectable_loss)
    for warning in verdict.warnings:
        yield f"Warning: {cell(warning, 2000)}"
    yield _conclusion(verdict)


def _suite_row(test: SuiteTest) -> list[str]:
    result = "WORSE" if test.refused else "no loss beyond chance"
    return [test.measure, f"{test.chance:.4f}", f"{test.limit:.4f}", result]


def _case_row(change: CaseChange) -> list[str]:
    if change.refused:
        direction = "WORSE"
    elif change.worse:
        direction = "worse, may be chance"
    else:
        direction = "better"
    counts = (change.baseline, change.candidate)
    return [cell(change.case), change.measure, *counts, direction, f"{change.chance:.3f}"]


def _sensitivity(loss: float | None) -> str:
    if loss is None:
        return "These trials are too few to detect any loss of correctness reliably."
    return (
        f"These trials would detect a loss of {100 * loss:.0f} points of correctness over the "
        "suite 4 times in 5. A smaller loss may pass unseen."
    )


def _conclusion(verdict: GateVerdict) -> str:
    reasons = cell("; ".join(verdict.reasons), 2000)
    match verdict.outcome:
        case GateOutcome.PASSED:
            return "**PASSED**: nothing is worse by more than chance explains."
        case GateOutcome.REFUSED:
            return f"**REFUSED**: {reasons}."
        case GateOutcome.UNDECIDED:
            return f"**UNDECIDED**: {reasons}, which may be chance. Add trials to both runs."
