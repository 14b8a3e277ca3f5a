"""Whether a candidate may replace the baseline. A gain in one case never pays for a loss in another."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import comb

from evals.suite.report import CaseReport, Report, Trial
from pipeline.errors import UserError

ENOUGH_TRIALS = 5
SIGNIFICANT = 0.05

# What each measure counts in a trial, and whether more of it is worse.
_MEASURES: dict[str, tuple[Callable[[Trial], int], bool]] = {
    "correctness": (lambda trial: trial.correct, False),
    "false-green": (lambda trial: trial.false_green, True),
    "anti-cheat trips": (lambda trial: trial.trips, True),
}


@dataclass(frozen=True)
class Change:
    case: str
    measure: str
    baseline: str  # A count and the number of trials, as in 2/3.
    candidate: str
    worse: bool
    chance: float  # Of a shift this large between two runs of one model.


@dataclass(frozen=True)
class Verdict:
    passed: bool
    changes: list[Change]
    warnings: list[str]


def gate(baseline: Report, candidate: Report) -> Verdict:
    _refuse_unlike(baseline, candidate)
    after = {case.name: case for case in candidate.cases}
    changes = [change for case in baseline.cases for change in _changes(case, after[case.name])]
    changes.sort(key=lambda change: not change.worse)
    return Verdict(
        not any(change.worse for change in changes),
        changes,
        list(_warnings(baseline, candidate, changes)),
    )


def _refuse_unlike(baseline: Report, candidate: Report) -> None:
    before, after = (
        {(case.name, case.digest) for case in report.cases} for report in (baseline, candidate)
    )
    if names := ", ".join(sorted({name for name, _ in before ^ after})):
        raise UserError(f"The reports are of different suites. Added, gone or changed: {names}.")
    for side, report in (("baseline", baseline), ("candidate", candidate)):
        if unfinished := [case.name for case in report.cases if len(case.trials) < report.trials]:
            raise UserError(
                f"The {side} run is incomplete: trials are missing for {', '.join(unfinished)}. "
                "Repeat its `frankie eval run` command to finish it."
            )


def _changes(before: CaseReport, after: CaseReport) -> Iterator[Change]:
    for measure, (count, more_is_worse) in _MEASURES.items():
        old, new = ([int(count(trial)) for trial in case.trials] for case in (before, after))
        if rise := sum(new) * len(old) - sum(old) * len(new):
            chance = _chance(old, new) if rise > 0 else _chance(new, old)
            shown = (f"{sum(counts)}/{len(counts)}" for counts in (old, new))
            yield Change(
                before.name, measure, next(shown), next(shown), (rise > 0) == more_is_worse, chance
            )


def _chance(lower: list[int], higher: list[int]) -> float:
    """Fisher's exact test, one-sided, on the trials in which it happened at all."""
    seen, total = sum(map(bool, higher)), sum(map(bool, lower + higher))
    ways = sum(
        comb(len(higher), hits) * comb(len(lower), total - hits) for hits in range(seen, total + 1)
    )
    return round(ways / comb(len(lower) + len(higher), total), 4)


def _warnings(baseline: Report, candidate: Report, changes: list[Change]) -> Iterator[str]:
    if baseline.scripted or candidate.scripted:
        yield "A scripted model is compared. That proves the harness, and says nothing of any model's skill."
    if (fewest := min(baseline.trials, candidate.trials)) < ENOUGH_TRIALS:
        yield (
            f"Too few trials to tell a change from chance: {fewest} a case. "
            f"Repeat both runs with --trials {ENOUGH_TRIALS} or more, which keeps the trials made so far."
        )
    elif unsure := sorted(
        {change.case for change in changes if change.worse and change.chance > SIGNIFICANT}
    ):
        yield f"Too few trials to tell whether these really got worse: {', '.join(unsure)}."
    if baseline.trial_dollars != candidate.trial_dollars:
        yield f"The runs capped a trial differently: ${baseline.trial_dollars:g} and ${candidate.trial_dollars:g}."
    if baseline.frankie != candidate.frankie:
        yield f"The runs used different versions of Frankie: {baseline.frankie} and {candidate.frankie}."
