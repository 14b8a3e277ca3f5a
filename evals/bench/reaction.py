"""How soon Frankie answers a label, a red check, a review and a cancel."""

import asyncio
from collections.abc import AsyncIterator

from evals import replies
from evals.bench.rig import (
    Measurement,
    Rig,
    family,
    has_ended,
    proc,
    rigged,
    seconds_until,
    until_ready,
    within,
)
from evals.bench.workload import LARGE, SPEC, repository, will_build
from evals.simulator.github.pull import Pull
from evals.simulator.github.repo import Repo
from evals.world import until
from pipeline.run import TRIGGER, State

REPEATS = 3


async def label() -> AsyncIterator[Measurement]:
    """A repository is cold until Frankie has cloned it."""
    async with rigged() as rig:
        rig.script.usual[replies.GATE] = replies.question("What is a slug?")
        repos = [repository(rig, LARGE) for _ in range(REPEATS)]
        async with rig.served():
            cold = [await _label(rig, repo) for repo in repos]
            warm = [await _label(rig, repo) for repo in repos]
    yield within(
        "label to `BUILDING` and the sticky comment", [shown for shown, _ in cold + warm], 1
    )
    yield within(
        f"label to first model request, {LARGE:,} files, warm", [asked for _, asked in warm], 2
    )
    yield within(
        f"label to first model request, {LARGE:,} files, cold", [asked for _, asked in cold], 5
    )


async def _label(rig: Rig, repo: Repo) -> tuple[float, float]:
    repo.ci.automatic = False
    pull = repo.open_pr(SPEC)
    pull.label(TRIGGER)
    showing = seconds_until(lambda: State.BUILDING.label in pull.labels and pull.bot_comments)
    times = await asyncio.gather(showing, rig.until_asked())
    await until(lambda: has_ended(pull) and len(pull.bot_comments) == 2)
    return times


async def wake() -> AsyncIterator[Measurement]:
    red = []
    review = []
    cancel = []
    async with rigged() as rig:
        rig.script.usual |= {
            replies.FEEDBACK: replies.triage("answer", "Yes."),
            replies.CHECKS: replies.blame("ours"),
        }
        repo = repository(rig, LARGE)
        async with rig.served() as server:
            for _ in range(REPEATS):
                pull = await _ready(rig, repo)
                await rig.rest(server)
                pull.comment_on("textkit/slug.py", 1, "Is this in the standard library?")
                review.append(await rig.until_asked())
                await rig.rest(server)
                rig.script.will(replies.BUILDER, replies.run("sleep 100.5"))
                repo.ci.report(pull.head, "deploy", "failure", "error: textkit/slug.py is too long")
                red.append(await rig.until_asked())
                cancel.append(await _cancel(pull, server.pid))
    yield within(f"red check to first model request, {LARGE:,} files", red, 2)
    yield within(f"review to first model request, {LARGE:,} files", review, 2)
    yield within("cancel to command killed", cancel, 1)


async def _ready(rig: Rig, repo: Repo) -> Pull:
    will_build(rig)
    repo.ci.automatic = False
    pull = repo.open_pr(SPEC)
    pull.label(TRIGGER)
    first = pull.head
    await until(lambda: pull.head != first or has_ended(pull), 180)
    for job in ("test", "changes"):
        repo.ci.report(pull.head, job, "success")
    await until_ready(pull)
    return pull


async def _cancel(pull: Pull, server: int) -> float:
    def sleepers() -> list[int]:
        return [pid for pid in family(server) if proc(pid, "cmdline") == "sleep\x00100.5\x00"]

    await until(sleepers)
    [sleeper] = sleepers()
    pull.comment("/frankie_cancel")
    seconds = await seconds_until(lambda: not proc(sleeper, "cmdline"))
    await until(lambda: pull.labels == {State.CANCELLED.label})
    return seconds
