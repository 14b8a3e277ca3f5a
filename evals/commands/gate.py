"""`frankie eval gate`."""

from pathlib import Path

from evals.commands.common import print_json, print_markdown
from evals.suite.gate import Change, Verdict, gate
from evals.suite.markdown import cell, measures, table
from evals.suite.report import Report, read_report, score


def compare(baseline_file: Path, candidate_file: Path, as_json: bool) -> int:
    baseline, candidate = read_report(baseline_file), read_report(candidate_file)
    verdict = gate(baseline, candidate)
    if as_json:
        sides = {"baseline": baseline, "candidate": candidate}
        print_json(
            vars(verdict)
            | {side: {"model": r.model, "scores": score(r.cases)} for side, r in sides.items()}
        )
    else:
        print_markdown(_told(verdict, baseline, candidate))
    return 0 if verdict.passed else 1


def _told(verdict: Verdict, baseline: Report, candidate: Report) -> str:
    before, after = measures(baseline), measures(candidate)
    totals = ((name, str(before[name]), str(after[name])) for name in before)
    changes = table(
        ("case", "measure", "baseline", "candidate", "change", "p"), map(_row, verdict.changes)
    )
    worse = len({change.case for change in verdict.changes if change.worse})
    return "\n\n".join(
        [
            table(
                (
                    "measure",
                    f"baseline {cell(baseline.model)}",
                    f"candidate {cell(candidate.model)}",
                ),
                totals,
            ),
            changes if verdict.changes else "No case changed.",
            *(f"Warning: {cell(warning, 2000)}" for warning in verdict.warnings),
            f"**REFUSED**: worse in {worse} of {len(baseline.cases)} cases."
            if worse
            else "**PASSED**: no case is worse.",
        ]
    )


def _row(change: Change) -> list[str]:
    direction = "WORSE" if change.worse else "better"
    return [
        cell(change.case),
        change.measure,
        change.baseline,
        change.candidate,
        direction,
        f"{change.chance:.3f}",
    ]
