"""`frankie eval mine`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from app.settings import Settings, load_settings
from evals.commands.common import INTERRUPTED, print_json, progress, unless_interrupted
from evals.mining.drafting import Draft
from evals.mining.history import Commit, CommitHistory
from evals.mining.miner import Mined, Miner
from evals.mining.rewriting import rewrite
from evals.suite.grader import grading_sandboxes
from pipeline.engine.config import Timeouts
from pipeline.errors import UserError
from pipeline.ports.model import Usage
from pipeline.repo_settings import RepoSettings
from pipeline.text.documents import read_yaml


async def mine(
    repo: Path,
    out: Path,
    revisions: str,
    limit: int,
    jobs: int,
    config: Path | None,
    model: str | None,
    as_json: bool,
) -> int:
    """Make the cases and report. Returns the exit status."""
    settings = load_settings()
    history = CommitHistory(repo)
    commits = history.commits(revisions, limit)
    newest = commits[0] if commits else ""
    stated = _prepare(out, config)

    found: list[Mined] = []
    async with _writer(settings, model) as polish:
        with grading_sandboxes(settings) as sandboxes:
            miner = Miner(history, newest, out, sandboxes, stated, polish)
            finished = await unless_interrupted(_mine_all(miner, commits, jobs, found))
    found.sort(key=lambda one: commits.index(one.commit))

    kept = [one for one in found if one.case]
    skipped = [one for one in found if not one.case]
    if as_json:
        print_json({"folder": str(out), "cases": kept, "skipped": skipped})
    else:
        print(f"{len(kept)} of {len(found)} commits made a case in {out}.")
        if kept:
            command = f"frankie eval run --cases {out} --model MODEL --out report.json"
            print(f"Read each spec.md, then: {command}")
    if not finished:
        return INTERRUPTED
    return 0 if kept else 1


def _prepare(out: Path, config: Path | None) -> bytes | None:
    """Make the folder for the cases, and return the checked content of `config`."""
    try:
        stated = config.read_bytes() if config else None
        read_yaml(RepoSettings, stated or "", str(config))
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"{error.filename} cannot be used: {error.strerror}.") from error
    return stated


async def _mine_all(miner: Miner, commits: list[str], jobs: int, found: list[Mined]) -> None:
    waiting = iter(commits)

    async def work() -> None:
        for id in waiting:
            one = await miner.mine(id)
            found.append(one)
            told = f"kept as {one.case}" if one.case else f"skipped: {one.reason[:600]}"
            progress(f"[{len(found)}/{len(commits)}] {id[:10]} {one.subject[:60]}: {told}")

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(jobs):
                group.create_task(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


@asynccontextmanager
async def _writer(
    settings: Settings, name: str | None
) -> AsyncIterator[Callable[[Commit, Draft], Awaitable[Draft]] | None]:
    if not name:
        yield None
        return
    if settings.lacks_model_key:
        raise UserError("There is no model key. Set ANTHROPIC_API_KEY, or leave --model out.")
    from app.claude import Claude

    async def polish(commit: Commit, plain: Draft) -> Draft:
        written, cost = await rewrite(model, name, commit, plain)
        remark = ", and was not usable" if written is plain else ""
        progress(f"{commit.id[:10]}: the model's spec cost ${cost:.3f}{remark}")
        return written

    async with aclosing(Claude(settings, Timeouts.model)) as model:
        model.price(name, Usage())
        yield polish
