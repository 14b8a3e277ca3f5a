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
from evals.suite.report import CaseReport, Report, Trial
from evals.suite.trial import Attempt
from pipeline.errors import Blocked, UserError

ERRORS = 3  # In a row. After so many the cause is the set-up, and more trials would only repeat it.


@dataclass
class Runner:
    report: Report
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
        waiting, running = self._to_do(), set[asyncio.Task[None]]()
        self._began = time.monotonic() - self.report.seconds
        try:
            while True:
                while (
                    waiting
                    and len(running) < jobs
                    and (dollars := self._reserve(alone=not running))
                ):
                    running.add(asyncio.create_task(self._try(waiting.popleft(), dollars)))
                self._save()
                if not running:
                    return
                done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                await asyncio.gather(*done)
        finally:
            for task in (unfinished := [*running, *self._graders.values()]):
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
            self._save()

    def _to_do(self) -> deque[CaseReport]:
        """Every case once before any twice, so that a run which is cut short is still a fair sample."""
        for entry in self.report.cases:
            entry.error = ""
        rounds = range(self.report.trials)
        return deque(
            entry for done in rounds for entry in self.report.cases if len(entry.trials) <= done
        )

    def _reserve(self, alone: bool) -> float:
        """A trial's cap is charged before it starts, so the run's cap holds even if this process is killed."""
        left, wanted = round(self.max_dollars - self.report.spent, 6), self.report.trial_dollars
        self.capped |= alone and left <= 0
        if self.capped or self._errors >= ERRORS or (left < wanted and not alone):
            return 0
        self._charge(dollars := min(left, wanted))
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
        self._errors = 0
        if (
            attempt.out_of_dollars and dollars < self.report.trial_dollars
        ):  # The run's cap is no fault of the model.
            self.capped = True
        else:
            entry.trials.append(trial)
            self.tell(entry, trial)

    async def _grader(self, name: str) -> Grader:
        if name not in self._graders:
            self._graders[name] = asyncio.create_task(
                self._prepare(next(c for c in self.cases if c.name == name))
            )
        return await asyncio.shield(self._graders[name])

    async def _prepare(self, case: Case) -> Grader:
        grader = await Grader(case, self.sandboxes).calibrate()
        if not self.report.scripted and await grader.is_exposed():
            raise UserError(
                f"The model could read the graders in {case.folder.parent}, because the sandbox shows system and "
                "toolchain folders. Keep cases elsewhere, and install Frankie with `uv tool` or pipx."
            )
        return grader

    def _charge(self, dollars: float) -> None:
        self.report.spent = round(max(0, self.report.spent + dollars), 6)

    def _save(self) -> None:
        self.report.seconds = round(time.monotonic() - self._began, 1)
        self.save()
