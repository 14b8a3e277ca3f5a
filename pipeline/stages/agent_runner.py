"""How a stage puts the engine to work, and the pieces that its briefs share."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import TypeVar

from pipeline.actions import Planned
from pipeline.engine.agent import work
from pipeline.engine.job import Engine, Job, Watcher
from pipeline.engine.journal import Process, Status
from pipeline.engine.library import Library
from pipeline.engine.recipes import render
from pipeline.engine.search_path import missing
from pipeline.engine.tools import Decision, Tool
from pipeline.errors import Blocked
from pipeline.hashing import digest
from pipeline.stages.context import Context

PROTECTED_RECIPES = ("spec-review", "self-verify", "commands")
LISTED_PATHS = 250

D = TypeVar("D", bound=Decision)


class _PlanShower(Watcher):
    """Keeps the worker's plan, and not its sub-workers', in the sticky comment."""

    def __init__(self, context: Context, worker: str) -> None:
        self._context, self._worker, self._shown = context, worker, context.run.work.plan

    async def planned(self, process: Process) -> None:
        plan = process.plan.for_people()
        if process.id == self._worker and plan != self._shown and process.plan.issued:
            self._shown = plan
            await self._context.report(Planned(plan))


async def run_worker(context: Context, job: Job, verdicts: Collection[str]) -> Process:
    """A worker that stops without one of its verdicts is nudged once."""
    services = context.services
    files = await context.repo.files(context.snapshot.default_head)
    library = Library(files, services.library, PROTECTED_RECIPES)
    if unknown := sorted(set(job.skills) - set(library.skill_names)):
        raise Blocked(
            missing("skill", unknown[0], library.skill_names)
            + " Drop it with `/frankie skill clear`."
        )
    engine = Engine(
        services.store,
        context.claim.lease,
        context.meter,
        context.deadline,
        library,
        services.models_for(context.claim.address.repo),
        services.timeouts,
        _PlanShower(context, job.id),
    )
    process = await work(engine, job)
    if process.stopped and process.stopped.status is Status.IDLE:
        nudge = render("prompts/nudge.md", tools=verdicts)
        process = await work(engine, replace(job, inbox={**job.inbox, "nudge": nudge}))
    return process


async def ask(
    context: Context, recipe: str, task: str, kind: type[D], tool: Tool, about: object
) -> D:
    """Have a read-only worker judge the head. `about` tells this question from others, so that a retry resumes."""
    run = context.run
    id = f"{recipe}-{run.lifecycle.endings}-{run.work.generation}-{digest(context.snapshot.head, about)[:8]}"
    job = Job(id, recipe, task, partial(context.sandbox, context.snapshot.head, None), tools=[tool])
    process = await run_worker(context, job, [tool.name])
    if not process.verdict:
        raise Blocked(without_verdict(process))
    return kind.model_validate(process.verdict.content)


def without_verdict(process: Process) -> str:
    stopped = process.stopped
    if stopped and stopped.status is Status.BLOCKED:
        return stopped.text
    return f"The worker stopped twice without a verdict.\n{stopped.text if stopped else ''}"


def spec_brief(context: Context) -> str:
    gate = context.run.spec.review
    return render(
        "briefs/spec.md",
        spec=context.run.spec.frozen,
        gate=gate if gate and gate.criteria else None,
    )


async def changed_files(context: Context) -> str:
    return outline(
        await context.repo.changed_paths(await context.fork_point(), context.snapshot.head)
    )


def outline(paths: Collection[str]) -> str:
    """Every path if there are few; else the folders with their sizes, as deep as fits."""
    if len(paths) <= LISTED_PATHS:
        by_folder: dict[str, list[str]] = {}
        for folder, _, name in (path.rpartition("/") for path in paths):
            by_folder.setdefault(folder or ".", []).append(name)
        return "\n".join(f"{folder}/: {', '.join(names)}" for folder, names in by_folder.items())
    for depth in (3, 2, 1):
        folders = Counter(
            "/".join(path.split("/")[:-1][:depth]) + "/" if "/" in path else path for path in paths
        )
        if len(folders) <= LISTED_PATHS:
            break
    rows = [
        f"{name} ({count} files)" if name.endswith("/") else name for name, count in folders.items()
    ]
    return "\n".join(rows[:LISTED_PATHS] + ["..."] * (len(rows) > LISTED_PATHS))
