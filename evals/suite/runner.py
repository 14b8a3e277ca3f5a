"""Make the trials that a report still lacks, several at a time, within a cap on spending."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from app.sandbox.bubblewrap import Bubblewrap
from app.settings import Settings
from evals.suite.case import Case
from evals.suite.grader import Grader, Unsound
from evals.suite.report import CaseReport, SuiteReport, Trial
from evals.suite.trial import Attempt
from pipeline.errors import Blocked, UserError

ERRORS = 3  # In a row. After so many the cause is the set-up, and more trials would only repeat it.


@dataclass
class Runner:
    report: SuiteReport
    cases: list[Case]
    operator: Settings
    sandboxes: Bubblewrap
    max_dollars: float
    save: Callable[[], None]
    tell: Callable[[CaseReport, Trial | None], None]
    capped: bool = False
    _errors: int = 0
    _began: float = 0
    _graders: dict[str, asyncio.Task[Grader]] = field(default_factory=dict)

    async def run(self, jobs: int) -> None:
        waiting = self._to_do()
        running: set[asyncio.Task[None]] = set()
        self._began = time.monotonic() - self.report.seconds
        try:
            while True:
                while waiting and len(running) < jobs:
                    dollars = self._reserve(alone=not running)
                    if not dollars:
                        break
                    running.add(asyncio.create_task(self._try(waiting.popleft(), dollars)))
                self._save()
                if not running:
                    return
                done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                await asyncio.gather(*done)
        finally:
            unfinished = [*running, *self._graders.values()]
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
            self._save()

    def _to_do(self) -> deque[CaseReport]:
        """Every case once before any twice, so that a run cut short is still a fair sample."""
        for entry in self.report.cases:
            entry.error = ""
        waiting: deque[CaseReport] = deque()
        for done in range(self.report.trials):
            waiting.extend(entry for entry in self.report.cases if len(entry.trials) <= done)
        return waiting

    def _reserve(self, alone: bool) -> float:
        """Charge a trial's cap and return it, or 0 if no trial may start now.

        It is charged first, so that the run's cap holds even if this process is killed.
        """
        left = round(self.max_dollars - self.report.spent, 6)
        wanted = self.report.trial_dollars
        if alone and left <= 0:
            self.capped = True
        if self.capped or self._errors >= ERRORS:
            return 0
        if left < wanted and not alone:  # The trials under way may give some back.
            return 0
        dollars = min(left, wanted)
        self._charge(dollars)
        return dollars

    async def _try(self, entry: CaseReport, dollars: float) -> None:
        attempt = None
        try:
            attempt = Attempt(
                await self._grader(entry.name), self.report.model, self.operator, dollars
            )
            trial = await attempt.play()
        except (Unsound, Blocked) as error:
            entry.error = (
                f"The case is unsound: {error}" if isinstance(error, Unsound) else str(error)
            )
            self._errors += isinstance(error, Blocked)
            self.tell(entry, None)
            return
        finally:
            self._charge((attempt.spent if attempt else 0) - dollars)
            # Kept even if it cannot be graded here, as the benchmark's own harness can grade it.
            if attempt and attempt.patch is not None and not entry.trials:
                entry.patch = attempt.patch
        self._errors = 0
        if attempt.out_of_dollars and dollars < self.report.trial_dollars:
            self.capped = True  # The run's cap is no fault of the model.
        else:
            entry.trials.append(trial)
            self.tell(entry, trial)

    async def _grader(self, name: str) -> Grader:
        if name not in self._graders:
            [case] = [case for case in self.cases if case.name == name]
            self._graders[name] = asyncio.create_task(self._prepare(case))
        return await asyncio.shield(self._graders[name])

    async def _prepare(self, case: Case) -> Grader:
        grader = await Grader(case, self.sandboxes).prepare()
        if not case.is_imported:  # That one is graded under the plan that its trial arrives at.
            await grader.calibrate()
        if not self.report.scripted and await grader.is_exposed():
            raise UserError(
                f"The model could read the graders in {case.folder.parent}, because the sandbox "
                "shows system and toolchain folders. Keep cases elsewhere, "
                "and install Frankie with `uv tool` or pipx."
            )
        return grader

    def _charge(self, dollars: float) -> None:
        self.report.spent = round(max(0, self.report.spent + dollars), 6)

    def _save(self) -> None:
        self.report.seconds = round(time.monotonic() - self._began, 1)
        self.save()
