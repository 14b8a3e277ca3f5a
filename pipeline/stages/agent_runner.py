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
from pipeline.engine.tools import Decision, Tool, remote
from pipeline.errors import Blocked
from pipeline.hashing import digest
from pipeline.side_requests.lessons import lessons_brief
from pipeline.stages.attachments import attachments_for
from pipeline.stages.context import Context

PROTECTED_RECIPES = ("spec-review", "test-edits", "self-verify", "examiner", "dispute", "commands")
GRANTED_READ_ONLY_TOOLS = ("spec-review", "triage-checks")
LISTED_PATHS = 250

D = TypeVar("D", bound=Decision)


class _PlanShower(Watcher):
    """Keeps the worker's plan, and not its sub-workers', in the sticky comment."""

    def __init__(self, context: Context, worker: str) -> None:
        self._context = context
        self._worker = worker
        self._shown = context.run.work.plan

    async def planned(self, process: Process) -> None:
        plan = process.plan.for_people()
        if process.id == self._worker and plan != self._shown and process.plan.issued:
            self._shown = plan
            await self._context.report(Planned(plan))


async def run_worker(context: Context, job: Job, verdicts: Collection[str]) -> Process:
    """Run the job to its end. A worker that stops without one of its verdicts is nudged once."""
    services = context.services
    files = await context.repo.files(context.snapshot.default_head)
    library = Library(files, services.library, PROTECTED_RECIPES)
    unknown = sorted(set(job.skills) - set(library.skill_names))
    if unknown:
        problem = missing("skill", unknown[0], library.skill_names)
        raise Blocked(f"{problem} Drop it with `/frankie skill clear`.")
    engine = Engine(
        services.store,
        context.claim.lease,
        context.meter,
        context.deadline,
        library,
        services.models_for(context.claim.address.repo),
        services.timeouts,
        _PlanShower(context, job.id),
        context.snapshot.limits,
    )
    job = replace(job, attachments=await attachments_for(context, job))
    process = await work(engine, job)
    if process.stopped and process.stopped.status is Status.IDLE:
        nudge = render("prompts/nudge.md", tools=verdicts)
        process = await work(engine, replace(job, inbox={**job.inbox, "nudge": nudge}))
    return process


async def ask(
    context: Context, recipe: str, task: str, kind: type[D], tool: Tool, about: object
) -> D:
    """Have a read-only worker judge the head.

    `about` tells this question from others, so that a retry resumes the same worker.
    """
    open_head = partial(context.sandbox, context.snapshot.head, None)
    job = Job(worker_id(context, recipe, about), recipe, task, open_head, tools=[tool])
    if recipe not in GRANTED_READ_ONLY_TOOLS:
        return await decision_of(context, job, kind)
    async with context.services.tool_servers(context.claim.address.repo, read_only=True) as granted:
        job = replace(job, tools=[tool, *map(remote, granted)])
        return await decision_of(context, job, kind)


def worker_id(context: Context, recipe: str, about: object) -> str:
    run = context.run
    question = digest(context.snapshot.head, about)[:8]
    return f"{recipe}-{run.lifecycle.endings}-{run.work.generation}-{question}"


async def decision_of(context: Context, job: Job, kind: type[D]) -> D:
    """Run the job, and return its verdict or raise `Blocked`."""
    process = await run_worker(context, job, [kind.tool])
    if not process.verdict:
        raise Blocked(without_verdict(process))
    return kind.model_validate(process.verdict.content)


def without_verdict(process: Process) -> str:
    """Say why the worker gave no verdict."""
    stopped = process.stopped
    if stopped and stopped.status is Status.BLOCKED:
        return stopped.text
    last_words = stopped.text if stopped else ""
    return f"The worker stopped twice without a verdict.\n{last_words}"


def spec_brief(context: Context) -> str:
    spec = context.run.spec
    review = spec.review if spec.criteria else None
    return render("briefs/spec.md", spec=spec.frozen, gate=review)


def spec_and_lessons(context: Context) -> str:
    """For the builder and the reviewer, who alone are held to the repository's lessons."""
    return f"{spec_brief(context)}\n\n{lessons_brief(context.run.lessons)}".strip()


async def changed_files(context: Context) -> str:
    base = await context.fork_point()
    return outline(await context.repo.changed_paths(base, context.snapshot.head))


def outline(paths: Collection[str]) -> str:
    """List every path if there are few; else the folders with their sizes, as deep as fits."""
    if len(paths) <= LISTED_PATHS:
        return _by_folder(paths)
    for depth in (3, 2, 1):
        sizes = Counter(_folder_or_file(path, depth) for path in paths)
        if len(sizes) <= LISTED_PATHS:
            break
    rows = []
    for name, count in sizes.items():
        rows.append(f"{name} ({count} files)" if name.endswith("/") else name)
    if len(rows) > LISTED_PATHS:
        rows[LISTED_PATHS:] = ["..."]
    return "\n".join(rows)


def _by_folder(paths: Collection[str]) -> str:
    names: dict[str, list[str]] = {}
    for path in paths:
        folder, _, name = path.rpartition("/")
        names.setdefault(folder or ".", []).append(name)
    return "\n".join(f"{folder}/: {', '.join(files)}" for folder, files in names.items())


def _folder_or_file(path: str, depth: int) -> str:
    """The path's folder, cut at `depth`. A file at the root stands for itself."""
    *folders, name = path.split("/")
    return "/".join(folders[:depth]) + "/" if folders else name
