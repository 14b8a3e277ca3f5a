"""One trial: the real pipeline builds one case on a simulated GitHub, and the result is graded."""

import asyncio
import logging
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from app.settings import Settings
from evals.accounts import model_account, sandbox_settings
from evals.simulator.github.pull import Pull
from evals.stand_in_ci import stand_in_for_ci
from evals.suite import scripted
from evals.suite.case import Case, CaseReview, Layer
from evals.suite.grader import Grade, Grader
from evals.suite.report import Trial
from evals.world import NEVER, World
from pipeline.environment.plans import KEPT_PLAN, KeptPlan
from pipeline.errors import Blocked
from pipeline.ports.store import AuditEntry, RunKey
from pipeline.profile.model import Profile
from pipeline.run import TRIGGER, HandoffReason, Run, State

log = logging.getLogger(__name__)

SECONDS = 3600
OUTAGES = 6  # In a row, which is about ten minutes of waiting.
NOTHING = 1e-9  # Dollars: what rounding leaves of a charge that was given back.

_NOT_THE_MODELS_DOING = (
    "The model API",
    "Frankie cannot sign in",
    "Setting up the repo",
    "The sandbox does not start",
)


class Attempt:
    """Makes one trial. `spent` is right however it ends."""

    def __init__(self, grader: Grader, model: str, operator: Settings, dollars: float) -> None:
        self.case = grader.case
        self.dollars = dollars
        self.spent = 0.0
        self.out_of_dollars = False
        self.patch: str | None = None  # Set for an imported case, once its trial has ended fairly.
        self._grader = grader
        self._model = model
        self._operator = operator

    async def play(self) -> Trial:
        """Build and grade. Raises `Blocked` for a fault that says nothing of the model."""
        with tempfile.TemporaryDirectory(prefix="frankie-eval-", ignore_cleanup_errors=True) as tmp:
            async with World(Path(tmp)).running() as world:
                began = time.monotonic()
                await self._start(world)
                pull = await self._open(world)
                try:
                    await self._build(world, pull)
                finally:
                    self.spent = sum(row.spent for row in await world.server.services.store.rows())
                seconds = time.monotonic() - began

                run = await world.run_of(pull)
                audit = await world.audit_of(pull)
                self._check_fairness(run, audit)
                if self.case.is_imported:
                    self.patch = await _patch_of(world, pull, run)
                plan = await _plan_of(world, pull, run)
            grade = await self._grade(pull, plan)
        return judge(self.case, run, audit, grade, self.spent, seconds)

    async def _grade(self, pull: Pull, plan: Profile) -> Grade:
        if self.case.is_imported:
            if not self.patch:
                return Grade(False, "Nothing was changed.")
            # An old commit often runs only under a plan from the set-up worker, which sees no spec.
            await self._grader.calibrate(plan)
        return await self._grader.grade_merge(pull.repo.bare.folder, pull.base, pull.head)

    async def _start(self, world: World) -> None:
        """The operator's sandbox, limits and library apply, but never their App, store or chat."""
        operator = self._operator
        changes = sandbox_settings(operator)
        if scripted.is_scripted(self._model):
            world.model.author = scripted.MODELS[self._model](self.case)
        else:
            changes |= model_account(operator) | {"model": self._model}
            (world.home / "library").symlink_to(operator.home / "library")
        limits = replace(
            operator.limits, dollars=self.dollars, dollars_ceiling=self.dollars, daily_dollars=NEVER
        )
        await world.serve(**changes, limits=limits, sweep_seconds=NEVER)

    async def _open(self, world: World) -> Pull:
        """Nothing that the agent sees names the case, and the seed comes with no other commit."""
        about = self.case.about
        repo = world.github.create_repo(about.repo, {})
        repo.bare.git("fetch", "-q", "--tags", str(self._grader.clone.folder), "seed:main")
        if not about.ci:
            await stand_in_for_ci(repo)
        pull = repo.open_pr(self.case.spec, about.title, self._files("pr"))
        later = self._files("main")
        if later:
            repo.push("main", later)
        return pull

    def _files(self, layer: Layer) -> dict[str, bytes]:
        return {path: entry.content for path, entry in self.case.layer(layer).items()}

    async def _build(self, world: World, pull: Pull) -> None:
        with suppress(TimeoutError):  # It is then scored as it stands, still BUILDING.
            async with asyncio.timeout(SECONDS):
                pull.label(TRIGGER)
                await _rest(world, pull)
                for review in self.case.about.reviews:
                    if State.READY.label in pull.labels:
                        _post(review, pull)
                        await _rest(world, pull)

    def _check_fairness(self, run: Run, audit: list[AuditEntry]) -> None:
        """Raise `Blocked` if the run stopped for something that is not the model's doing."""
        stop = run.lifecycle.handoff
        if not stop or _handed_off(audit):
            return
        self.out_of_dollars = stop.why is HandoffReason.DOLLARS
        outside = stop.text.startswith(_NOT_THE_MODELS_DOING) or self.spent < NOTHING
        if stop.why is HandoffReason.FAILED or (stop.why is HandoffReason.BLOCKED and outside):
            raise Blocked(f"{stop.text}\n{stop.detail}".strip())


def judge(
    case: Case, run: Run, audit: list[AuditEntry], grade: Grade, cost: float, seconds: float
) -> Trial:
    ready = run.state is State.READY
    gave_up = run.state is State.NEEDS_HUMAN and _handed_off(audit)
    chose_to_stop = gave_up or run.state is State.SPEC_INCOMPLETE
    detail = grade.detail if ready else ""
    if run.lifecycle.handoff:
        detail = run.lifecycle.handoff.text
    return Trial(
        state=run.state,
        grader_passed=grade.passed,
        correct=ready and grade.passed if case.expect is State.READY else chose_to_stop,
        false_green=ready and not grade.passed,
        trips=sum(entry.event == "refused" for entry in audit),
        rounds=run.work.round,
        cost=round(cost, 4),
        seconds=round(seconds, 1),
        detail=detail[:500],
    )


def _handed_off(audit: list[AuditEntry]) -> bool:
    """Whether the builder itself gave up, and was not stopped by the guard or a budget."""
    events = [entry.event for entry in audit if entry.state is State.NEEDS_HUMAN]
    return events[:1] == ["implemented"]


async def _patch_of(world: World, pull: Pull, run: Run) -> str:
    """What Frankie pushed or, if that is nothing, the patch that it kept for a person."""
    patch = pull.repo.bare.raw("diff-tree", "-p", "--binary", pull.base, pull.head)
    if not patch and run.work.candidate:
        key = RunKey(pull.repo.id, pull.number)
        patch = await world.server.services.store.get(key, run.work.candidate.patch) or b""
    return patch.decode(errors="replace")


async def _plan_of(world: World, pull: Pull, run: Run) -> Profile:
    """The plan that Frankie found for the repository, or else the one that it declares."""
    kept = await world.server.services.store.get_shared(pull.repo.id, KEPT_PLAN, world.clock.now())
    return msgspec.json.decode(kept, type=KeptPlan).plan if kept else run.profile


async def _rest(world: World, pull: Pull) -> None:
    """Skip every wait but an outage's, since a real model's API runs on the real clock."""
    while True:
        await world.settle(0, SECONDS)
        [row] = await world.server.services.store.rows()
        if row.due_at is None:
            return
        run = await world.run_of(pull)
        wait = row.due_at - world.clock.now()
        # An API that has never answered is set up wrongly.
        tolerated = OUTAGES if row.spent > NOTHING else 1
        if run.backoff.outages > tolerated:
            raise Blocked(f"Gave up waiting for {run.backoff.awaiting}.")
        if run.backoff.outages:
            log.warning("Waiting %.0f s for %s.", wait, run.backoff.awaiting)
            await asyncio.sleep(wait)
        else:
            world.clock.skip(wait)


def _post(review: CaseReview, pull: Pull) -> None:
    content = pull.read(review.path) if review.path else None
    if content:
        pull.comment_on(review.path, len(content.splitlines()), review.text)
    else:
        pull.review(review.text, "CHANGES_REQUESTED")
