"""The set-up worker: a model that finds a working plan. It sees no spec and no pull request."""

from dataclasses import replace

import msgspec

from pipeline import repo_settings
from pipeline.engine.job import Job
from pipeline.engine.recipes import render
from pipeline.engine.tools import Decision, ToolContext, ToolError, delegates, verdict
from pipeline.environment import health
from pipeline.environment.health import PlanTrial
from pipeline.environment.plans import stated_settings, test_files
from pipeline.environment.trials import tests_seen, try_on_default_branch
from pipeline.hashing import digest
from pipeline.ports.sandbox import Sandbox, Source
from pipeline.profile import config_file
from pipeline.profile.model import Profile, RepoStep
from pipeline.repo_settings import PlanSettings
from pipeline.stages.agent_runner import outline, run_worker
from pipeline.stages.context import Context

PROPOSED = "the set-up worker"  # The source of the steps that it wrote.
MOST_TRIALS = 8

_Shell = tuple[str, tuple[RepoStep, ...]]  # An environment, and the services to start in it.


class PlanDecision(Decision, PlanSettings):
    """End your work with the plan to keep, in the same form as for try_plan. Give no key at all if
    the tests cannot be run here, or the first plan cannot be bettered."""

    tool = "commands_decide"


class SetUpWorker:
    def __init__(self, context: Context, first: PlanTrial) -> None:
        self._context = context
        self._first = first
        about = digest(context.snapshot.default_head, first.plan)[:8]
        self._id = f"set-up-{context.run.budget.number}-{about}"
        self._shell: _Shell = (first.environment, first.plan.services)

    async def find_plan(self) -> Profile | None:
        """A plan under which tests have run and reported, if the worker finds one."""
        context = self._context
        stored = await context.get(f"{self._id}/shell-plan")
        if stored:
            tried = await try_on_default_branch(context, msgspec.json.decode(stored, type=Profile))
            self._shell = (tried.environment, tried.plan.services)
        process = await run_worker(context, await self._job(), [PlanDecision.tool])
        if not process.verdict:
            return None
        plan = await self._plan_of(PlanDecision.model_validate(process.verdict.content))
        if plan == self._first.plan:
            return None
        trial = await try_on_default_branch(context, plan)
        files = await test_files(context, context.snapshot.default_head)
        left_out = health.left_out(trial, context.run.profile, await tests_seen(context), files)
        return replace(plan, left_out=left_out)

    async def _job(self) -> Job:
        context = self._context
        task = render(
            "briefs/set-up.md",
            plan=config_file.written(self._first.plan),
            trouble=self._first.trouble,
            report=self._first.report,
            files=outline(await context.repo.blobs(context.snapshot.default_head)),
            trials=MOST_TRIALS,
        )
        # A trial keeps its own results, so both can go on after a crash.
        tools = [
            delegates(self.try_plan),
            replace(verdict(PlanDecision, self._prove), resumable=True),
        ]
        dollars = context.services.setup_worker_dollars
        return Job(self._id, "commands", task, self._open_shell, tools=tools, max_dollars=dollars)

    async def try_plan(self, tools: ToolContext, plan: PlanSettings) -> str:
        """Install a plan from nothing, with a network, and run its checks offline. Each key that
        you give replaces that of the first plan, except that `packages` and `env` add to it. If
        set-up succeeds, your shell is then in the result."""
        trial = await self._try(await self._plan_of(plan))
        if trial.environment:
            self._shell = (trial.environment, trial.plan.services)
            await self._context.put(f"{self._id}/shell-plan", msgspec.json.encode(trial.plan))
            await tools.workspace.reopen(b"")
        objection = _objection(trial)
        return f"{trial.report}\n\n{objection or 'Tests ran and reported: this plan can be kept.'}"

    async def _prove(self, tools: ToolContext, decision: PlanDecision) -> None:
        plan = await self._plan_of(decision)
        if plan == self._first.plan:
            return
        trial = await self._try(plan)
        objection = _objection(trial)
        if objection:
            raise ToolError(f"{trial.report}\n\n{objection}")

    async def _try(self, plan: Profile) -> PlanTrial:
        name = f"{self._id}/tried"
        tried = set((await self._context.get(name) or b"").decode().split()) | {digest(plan)}
        if len(tried) > MOST_TRIALS:
            raise ToolError(
                "You have no trials left. End with a plan that you tried, or with none."
            )
        await self._context.put(name, " ".join(tried).encode())
        return await try_on_default_branch(self._context, plan)

    async def _plan_of(self, given: PlanSettings) -> Profile:
        """The first plan with the worker's changes. The repository's own settings stay."""
        first = self._first.plan
        emptied = {kind: None for kind in ("setup", "test") if not getattr(given, kind)}
        plan = config_file.applied(given.model_copy(update=emptied), first, PROPOSED)
        plan = config_file.applied(await stated_settings(self._context), plan, repo_settings.PATH)
        if config_file.written(plan) == config_file.written(first):
            return first
        # What set-up is given decides what it could do with the registry credentials.
        is_same = (plan.setup, plan.env, plan.packages) == (first.setup, first.env, first.packages)
        return plan if is_same else replace(plan, by_model=True)

    def _open_shell(self, patch: bytes) -> Sandbox:
        context = self._context
        environment, services = self._shell
        source = Source.of(context.repo, context.snapshot.default_head)
        if not environment:
            return context.services.sandboxes.open(source, None, patch)
        return context.services.sandboxes.open(source, environment, patch, services)


def _objection(trial: PlanTrial) -> str:
    """Why the plan cannot be kept, or an empty string."""
    if not trial.environment:
        return f"This plan cannot be kept, as {trial.trouble}."
    own = [step.command for step in trial.plan.test if step.source == PROPOSED]
    if not trial.passed or set(own) & set(trial.silent):
        return "This plan cannot be kept: each test command must report tests, and some must pass."
    return ""
