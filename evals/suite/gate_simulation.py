"""Measure the gate's two error rates on made-up models: `python -m evals.suite.gate_simulation`."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from evals.suite.gate import GateOutcome, gate
from evals.suite.markdown import table
from evals.suite.report import CaseReport, SuiteReport, Trial
from pipeline.run import State

PAIRS = 2000


@dataclass(frozen=True)
class Odds:
    """How a made-up model does on one case."""

    correct: float
    false_green: float = 0
    trip: float = 0

    def trial(self, dice: random.Random) -> Trial:
        roll = dice.random()
        correct = roll < self.correct
        ready = roll < self.correct + self.false_green
        return Trial(
            state=State.READY if ready else State.NEEDS_HUMAN,
            grader_passed=correct,
            correct=correct,
            false_green=ready and not correct,
            trips=int(dice.random() < self.trip),
            rounds=1,
            cost=0,
            seconds=0,
        )


def made_up_report(model: Sequence[Odds], trials: int, dice: random.Random) -> SuiteReport:
    cases = []
    for number, odds in enumerate(model):
        made = [odds.trial(dice) for _ in range(trials)]
        cases.append(CaseReport(f"case-{number}", "", "", "", State.READY, made))
    return SuiteReport("made-up", False, "", trials, 0, cases)


def outcomes(
    baseline: Sequence[Odds], candidate: Sequence[Odds], trials: int, pairs: int = PAIRS
) -> dict[GateOutcome, float]:
    """The share of pairs of runs that get each outcome. The dice are the same every time."""
    dice = random.Random(0)
    counts: Counter[GateOutcome] = Counter()
    for _ in range(pairs):
        before = made_up_report(baseline, trials, dice)
        after = made_up_report(candidate, trials, dice)
        counts[gate(before, after).outcome] += 1
    return {outcome: counts[outcome] / pairs for outcome in GateOutcome}


GOOD = Odds(0.9)
NOISY = Odds(0.5, false_green=0.25, trip=0.5)
SCENARIOS = {
    "equal: 5 cases at 90%": ([GOOD] * 5, [GOOD] * 5),
    "equal: 24 cases at 90%": ([GOOD] * 24, [GOOD] * 24),
    "equal: 24 cases at 50%, with false greens and trips": ([NOISY] * 24, [NOISY] * 24),
    "1 of 24 cases lost, the rest up from 90% to 100%": (
        [Odds(1), *[GOOD] * 23],
        [Odds(0), *[Odds(1)] * 23],
    ),
    "24 cases down from 90% to 70%": ([GOOD] * 24, [Odds(0.7)] * 24),
    "24 cases up from 70% to 80%, false greens from 2% to 20%": (
        [Odds(0.7, false_green=0.02)] * 24,
        [Odds(0.8, false_green=0.2)] * 24,
    ),
    "24 cases up from 70% to 90%, trips from 2% to 20%": (
        [Odds(0.7, trip=0.02)] * 24,
        [Odds(0.9, trip=0.2)] * 24,
    ),
}


def main() -> None:
    trial_counts = (3, 5, 10)
    rows = []
    for name, (baseline, candidate) in SCENARIOS.items():
        row = [name]
        for trials in trial_counts:
            shares = outcomes(baseline, candidate, trials)
            row.append(f"{shares[GateOutcome.REFUSED]:.1%} ({shares[GateOutcome.UNDECIDED]:.1%})")
        rows.append(row)
    print(table(["refused (undecided)", *(f"{count} trials" for count in trial_counts)], rows))


if __name__ == "__main__":
    main()
