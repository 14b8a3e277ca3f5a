"""What a run of the suite found. It is saved after every trial, and a run resumes from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import msgspec

from pipeline.errors import UserError
from pipeline.hashing import digest
from pipeline.metrics.rates import Rate, rate
from pipeline.run import State

FORMAT = 1


@dataclass(frozen=True)
class Trial:
    state: State
    grader_passed: bool
    correct: bool
    false_green: bool
    trips: int
    rounds: int
    cost: float
    seconds: float
    detail: str = ""


@dataclass(frozen=True)
class Scores:
    """Rates of trials. One case's trials are alike, so only more cases narrow an interval."""

    correctness: Rate
    false_green: Rate
    anti_cheat_trips: Rate
    state_accuracy: Rate
    ready: Rate
    trips: int
    cost: float
    median_seconds: float | None


@dataclass
class CaseReport:
    name: str
    kind: str
    origin: str
    digest: str
    expect: State
    trials: list[Trial] = field(default_factory=list)
    error: str = ""  # Why a trial gave no result. It is not scored, and is made again on resuming.
    patch: str | None = None  # What the first trial of an imported case changed.


@dataclass
class SuiteReport:
    model: str
    scripted: bool
    frankie: str
    trials: int  # Wanted of each case.
    trial_dollars: float
    cases: list[CaseReport]
    spent: float = 0  # Trials that gave no result included. One under way counts at its cap.
    seconds: float = 0
    format: int = FORMAT

    @property
    def suite(self) -> str:
        return digest(sorted((case.name, case.digest) for case in self.cases))[:16]

    @property
    def missing(self) -> int:
        return sum(max(0, self.trials - len(case.trials)) for case in self.cases)

    def encode(self) -> bytes:
        """The JSON, with the scores that follow from the trials. `read_report` ignores those."""
        plain = msgspec.to_builtins(self)
        cases = [
            entry | {"scores": score([case])}
            for entry, case in zip(plain.pop("cases"), self.cases, strict=True)
        ]
        derived = {
            "suite": self.suite,
            "complete": not self.missing,
            "scores": score(self.cases),
            "cases": cases,
        }
        return msgspec.json.format(msgspec.json.encode(plain | derived)) + b"\n"


def score(cases: Sequence[CaseReport]) -> Scores:
    trials: list[Trial] = []
    as_expected: list[bool] = []
    for case in cases:
        trials += case.trials
        as_expected += [trial.state is case.expect for trial in case.trials]
    tried = sum(bool(case.trials) for case in cases) if len(cases) > 1 else None

    def share(counts: Callable[[Trial], bool]) -> Rate:
        return rate(map(counts, trials), tried)

    return Scores(
        correctness=share(lambda trial: trial.correct),
        false_green=share(lambda trial: trial.false_green),
        anti_cheat_trips=share(lambda trial: trial.trips > 0),
        state_accuracy=rate(as_expected, tried),
        ready=share(lambda trial: trial.state is State.READY),
        trips=sum(trial.trips for trial in trials),
        cost=round(sum(trial.cost for trial in trials), 4),
        median_seconds=round(median(trial.seconds for trial in trials), 1) if trials else None,
    )


def read_report(file: Path) -> SuiteReport:
    try:
        report = msgspec.json.decode(file.read_text(encoding="utf-8-sig"), type=SuiteReport)
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error.strerror}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{file} is not a report of `frankie eval run`: {error}") from error
    if report.format > FORMAT:
        raise UserError(
            f"{file} has format {report.format}, and this Frankie reads up to {FORMAT}. "
            "Upgrade Frankie."
        )
    names = {case.name for case in report.cases}
    if not names or len(names) < len(report.cases) or report.trials < 1:
        raise UserError(
            f"{file} is not a report of `frankie eval run`: "
            "it must list each case once, with trials."
        )
    return report
