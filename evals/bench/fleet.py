"""What one run asks of GitHub, what many dormant ones cost, and many runs at once."""

import asyncio
import time
from asyncio.subprocess import Process
from collections.abc import AsyncIterator
from statistics import median

from evals.bench.rig import LATENCY, Rig, Row, cpu_of, has_ended, peak_megabytes, rigged, seconds_until, until_ready
from evals.bench.workload import SPEC, repository, will_build
from evals.simulator.github.pull import Pull
from evals.simulator.github.repo import Repo
from evals.world import until
from handlers.server import SWEEP_SECONDS
from pipeline.run import TRIGGER, State

REPOSITORIES, DORMANT, AT_ONCE = 20, 1000, 50
QUOTA = 5000  # An installation's least, each hour: of REST calls, and of GraphQL points.
IDLE_SECONDS = 5


async def calls() -> AsyncIterator[Row]:
    """Minting a token changes nothing on GitHub, so it is a call and no write."""
    async with rigged() as rig:
        pull = repository(rig).open_pr(SPEC)
        async with rig.served() as server:
            will_build(rig)
            rig.github.calls.clear()
            pull.label(TRIGGER)
            await until_ready(pull)
            await rig.rest(server)
    count = len(rig.github.calls)
    writes = sum(call.writes and not call.route.endswith("/access_tokens") for call in rig.github.calls)
    figure = f"{count}, of which {writes} write"
    yield Row("GitHub API calls in a clean run", figure, "60, of which 15 write", count <= 60 and writes <= 15)


async def dormant() -> AsyncIterator[Row]:
    """One sweep and a few idle seconds are measured, and scaled to the default time between sweeps."""
    async with rigged() as rig:
        repos = [repository(rig) for _ in range(REPOSITORIES)]
        async with rig.served() as server:
            await _put_to_sleep(rig, server, repos)
            rig.github.calls.clear()
            cpu = cpu_of(server.pid)
            await asyncio.sleep(IDLE_SECONDS)
            idle, cpu = (cpu_of(server.pid) - cpu) / IDLE_SECONDS, cpu_of(server.pid)
            assert not rig.github.calls
            await _sweep(rig, server)
            core = idle + (cpu_of(server.pid) - cpu) / SWEEP_SECONDS
    queries = sum(call.route == "/graphql" for call in rig.github.calls)
    quota = max(queries, len(rig.github.calls) - queries) * 3600 / SWEEP_SECONDS / QUOTA
    asked = len(rig.model.arrivals)
    yield Row(
        f"{DORMANT:,} dormant PRs in {REPOSITORIES} repos",
        f"{asked} model calls, {core:.2%} of a core, {quota:.1%} of the quota ({len(rig.github.calls)} calls a sweep)",
        "no model call, 1% of a core, 10% of the hourly quota",
        not asked and core < 0.01 and quota < 0.1,
    )


async def _put_to_sleep(rig: Rig, server: Process, repos: list[Repo]) -> None:
    """Each is labelled and cancelled, which is the quickest way to a run that every sweep must look over."""
    rig.github.latency, rig.github.delivering = 0, False
    for repo in repos:
        head = repo.push("change", {})
        for number in range(1, DORMANT // REPOSITORIES + 1):
            repo.pulls[number] = pull = Pull(repo, number, repo.text("maintainer", SPEC), "change", head)
            pull.label(TRIGGER)
            pull.unlabel(TRIGGER)
            pull.label(str(State.CANCELLED.label))
    rig.github.delivering = True
    await _sweep(rig, server)
    await _sweep(rig, server)  # Frankie's own writes show as news once.
    assert all(p.bot_comments and p.labels == {State.CANCELLED.label} for repo in repos for p in repo.pulls.values())
    rig.github.latency = LATENCY


async def _sweep(rig: Rig, server: Process) -> None:
    """With all the steps that come of it."""
    rig.github.calls.clear()
    rig.github.announce("installation_repositories", {"action": "added"})
    await until(lambda: rig.github.calls)
    await rig.rest(server)


async def fifty() -> AsyncIterator[Row]:
    async with rigged() as rig:
        repo = repository(rig)
        pulls = [repo.open_pr(f"{SPEC}\nThis is request {n}.") for n in range(AT_ONCE)]
        async with rig.served() as server:
            for number, pull in enumerate(pulls):
                will_build(rig, about=f"This is request {number}.")
                pull.label(TRIGGER)
            began, ends = time.perf_counter(), {}
            shown = asyncio.create_task(seconds_until(lambda: all(pull.bot_comments for pull in pulls), 480))

            def all_ended() -> bool:
                ends.update({p: time.perf_counter() - began for p in pulls if p not in ends and has_ended(p)})
                return len(ends) == AT_ONCE

            await until(all_ended, 480)
            await rig.rest(server)
            megabytes = peak_megabytes(server.pid)
        right = sum(pull.labels == {State.READY.label} and len(pull.bot_commits) == 1 for pull in pulls)
    figure = (
        f"{right} ready with one commit; the last began at {await shown:.0f} s; "
        f"half ended by {median(ends.values()):.0f} s, all by {max(ends.values()):.0f} s; {megabytes:.0f} MB"
    )
    yield Row(f"{AT_ONCE} PRs labelled at once", figure, "all end right, none starved", right == AT_ONCE)
