"""Whether a candidate model may replace the baseline.

Each measure is tested over the whole suite, and again in each case, so that no gain pays for a
loss of another kind or for a lost case. All the tests share one error rate.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from statistics import NormalDist

from evals.suite.permutation import Faults, chance_over_suite, chances_anywhere
from evals.suite.report import SuiteReport, Trial, score
from pipeline.errors import UserError

ERROR_RATE = 0.05  # The most often that an equal model is refused.
SHARE_OF_CASES = ERROR_RATE / 2  # The suite's tests get what the single cases leave unspent.
POWER = 0.8  # A loss is called detectable if it is refused this often.
FEWEST_TRIALS = 3  # With fewer, a case that is lost outright is a common accident.
ENOUGH_TRIALS = 5

CORRECTNESS = "correctness"
_FAULTS: dict[str, Callable[[Trial], int]] = {
    CORRECTNESS: lambda trial: int(not trial.correct),
    "false-green": lambda trial: int(trial.false_green),
    "anti-cheat trips": lambda trial: trial.trips,
}

Comparisons = dict[tuple[str, str], Faults]  # By case and measure.


class GateOutcome(StrEnum):
    PASSED = "passed"
    REFUSED = "refused"
    UNDECIDED = "undecided"  # A case is lost outright, in so few trials that it may be chance.


@dataclass(frozen=True)
class CaseChange:
    case: str
    measure: str
    baseline: str  # A count and the number of trials, as in 2/3.
    candidate: str
    worse: bool
    chance: float  # Of a shift this large in this case, between two runs of one model.
    refused: bool


@dataclass(frozen=True)
class SuiteTest:
    measure: str
    chance: float  # That an equal model does at least this badly over the suite.
    limit: float
    refused: bool


@dataclass(frozen=True)
class GateVerdict:
    passed: bool
    outcome: GateOutcome
    reasons: list[str]
    suite: list[SuiteTest]
    changes: list[CaseChange]
    detectable_loss: float | None  # Of correctness over the suite. None if no loss would show.
    warnings: list[str]
    error_rate: float = ERROR_RATE


def gate(baseline: SuiteReport, candidate: SuiteReport) -> GateVerdict:
    _require_comparable(baseline, candidate)
    comparisons = _compare(baseline, candidate)
    trials = min(baseline.trials, candidate.trials)

    case_limit, spent = _limit_for_one_case(comparisons, max(baseline.trials, candidate.trials))
    if baseline.scripted and candidate.scripted and _trials_agree(comparisons):
        case_limit = 1  # A script does the same each time, so no change is chance.
    changes = list(_changes(comparisons, case_limit))
    changes.sort(key=lambda change: (not change.refused, not change.worse))
    suite = list(_suite_tests(comparisons, ERROR_RATE - spent))

    reasons = [f"{test.measure} is worse over the suite" for test in suite if test.refused]
    reasons += [f"{one.measure} is worse in {one.case}" for one in changes if one.refused]
    outcome = GateOutcome.REFUSED if reasons else GateOutcome.PASSED
    lost = sorted({case for (case, _), faults in comparisons.items() if faults.is_outright_loss})
    if lost and not reasons and trials >= FEWEST_TRIALS:
        outcome = GateOutcome.UNDECIDED
        reasons = [f"{case} is worse in every trial" for case in lost]

    return GateVerdict(
        passed=outcome is GateOutcome.PASSED,
        outcome=outcome,
        reasons=reasons,
        suite=suite,
        changes=changes,
        detectable_loss=_detectable_loss(baseline, candidate),
        warnings=list(_warnings(baseline, candidate)),
    )


def _require_comparable(baseline: SuiteReport, candidate: SuiteReport) -> None:
    before = {(case.name, case.digest) for case in baseline.cases}
    after = {(case.name, case.digest) for case in candidate.cases}
    if before != after:
        names = ", ".join(sorted({name for name, _ in before ^ after}))
        raise UserError(f"The reports are of different suites. Added, gone or changed: {names}.")

    for side, report in (("baseline", baseline), ("candidate", candidate)):
        unfinished = [case.name for case in report.cases if len(case.trials) < report.trials]
        if unfinished:
            raise UserError(
                f"The {side} run is incomplete: trials are missing for {', '.join(unfinished)}. "
                "Repeat its `frankie eval run` command to finish it."
            )


def _compare(baseline: SuiteReport, candidate: SuiteReport) -> Comparisons:
    candidate_trials = {case.name: case.trials for case in candidate.cases}
    comparisons = {}
    for case in baseline.cases:
        for measure, count in _FAULTS.items():
            before = tuple(map(count, case.trials))
            after = tuple(map(count, candidate_trials[case.name]))
            comparisons[case.name, measure] = Faults(before, after)
    return comparisons


def _trials_agree(comparisons: Comparisons) -> bool:
    return all(len({*one.baseline}) == len({*one.candidate}) == 1 for one in comparisons.values())


def _limit_for_one_case(comparisons: Comparisons, trials: int) -> tuple[float, float]:
    """The largest chance at which a single case is refused, and the error rate that this spends."""
    # Measures that fault the very same trials of a case are one comparison.
    distinct = {(case, faults) for (case, _), faults in comparisons.items()}
    anywhere = chances_anywhere(faults for _, faults in distinct)

    # With three trials a side, nothing is rarer than 1 in 20. But that takes exactly one case whose
    # six trials split evenly, which at most about half of all runs have.
    share = ERROR_RATE if trials == FEWEST_TRIALS else SHARE_OF_CASES
    limit = max((level for level, chance in anywhere.items() if chance <= share), default=0)
    spent = SHARE_OF_CASES if trials == FEWEST_TRIALS else anywhere.get(limit, 0)
    return limit, spent


def _changes(comparisons: Comparisons, limit: float) -> Iterator[CaseChange]:
    for (case, measure), faults in comparisons.items():
        if not faults.rise:
            continue
        worse = faults.rise > 0
        chance = faults.chance() if worse else Faults(faults.candidate, faults.baseline).chance()
        yield CaseChange(
            case=case,
            measure=measure,
            baseline=_as_fraction(measure, faults.baseline),
            candidate=_as_fraction(measure, faults.candidate),
            worse=worse,
            chance=round(chance, 4),
            refused=worse and chance <= limit,
        )


def _as_fraction(measure: str, faults: tuple[int, ...]) -> str:
    count = len(faults) - sum(faults) if measure == CORRECTNESS else sum(faults)
    return f"{count}/{len(faults)}"


def _suite_tests(comparisons: Comparisons, error_rate: float) -> Iterator[SuiteTest]:
    """The error rate is split between the measures in which any trials differ."""
    varying = {measure for (_, measure), faults in comparisons.items() if faults.varies}
    limit = error_rate / max(1, len(varying))
    for measure in _FAULTS:
        cases = [faults for (_, name), faults in comparisons.items() if name == measure]
        chance = chance_over_suite(cases)
        yield SuiteTest(measure, round(chance, 4), round(limit, 4), refused=chance <= limit)


def _detectable_loss(baseline: SuiteReport, candidate: SuiteReport) -> float | None:
    """The smallest fall in correctness, spread over the suite, that is refused four times in five.

    It is the normal approximation for two proportions, at the strictest limit that the gate can
    set. Cases of unlike difficulty vary less than it assumes, so it errs on the large side.
    """
    correctness = score(baseline.cases).correctness
    before = correctness.count / correctness.of
    candidate_trials = sum(len(case.trials) for case in candidate.cases)
    weight = 1 / correctness.of + 1 / candidate_trials
    normal = NormalDist()
    strictest = (ERROR_RATE - SHARE_OF_CASES) / len(_FAULTS)
    errors_apart = normal.inv_cdf(1 - strictest) + normal.inv_cdf(POWER)

    for points in range(1, math.floor(100 * before) + 1):
        loss = points / 100
        pooled = before - loss / 2
        standard_error = math.sqrt(pooled * (1 - pooled) * weight)
        if loss >= errors_apart * standard_error + weight / 2:
            return loss
    return None


def _warnings(baseline: SuiteReport, candidate: SuiteReport) -> Iterator[str]:
    if baseline.scripted or candidate.scripted:
        yield (
            "A scripted model is compared. "
            "That proves the harness, and says nothing of any model's skill."
        )
    fewest = min(baseline.trials, candidate.trials)
    if fewest < ENOUGH_TRIALS:
        yield (
            f"Too few trials to tell the loss of one case from chance: {fewest} a case. Repeat "
            f"both runs with --trials {ENOUGH_TRIALS} or more, which keeps the trials made so far."
        )
    if baseline.trial_dollars != candidate.trial_dollars:
        caps = f"${baseline.trial_dollars:g} and ${candidate.trial_dollars:g}"
        yield f"The runs capped a trial differently: {caps}."
    if baseline.frankie != candidate.frankie:
        versions = f"{baseline.frankie} and {candidate.frankie}"
        yield f"The runs used different versions of Frankie: {versions}."
