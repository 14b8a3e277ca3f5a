"""What dormant runs cost: in quota, in model calls and in CPU."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import closing
from copy import copy
from dataclasses import replace

from app.store.sqlite import SqliteStore
from evals import replies
from evals.bench.rig import LATENCY, Measurement, Rig, cpu_of, rigged
from evals.bench.workload import SPEC, repository, will_build
from evals.simulator.github.pull import Pull
from evals.simulator.github.repo import Repo
from evals.world import until
from guardrails.budgets import Limits
from handlers.server import POLLING_SWEEP_SECONDS, SWEEP_SECONDS
from pipeline.ports.store import Address, RunKey, Signal, Store
from pipeline.run import TRIGGER, Run, State

REPOSITORIES = 20
DORMANT = 1000
QUOTA = 5000  # An installation's least, each hour: of REST calls, and of GraphQL points.
HOUR = 3600
IDLE_SECONDS = 5
LIMITS = Limits(ci_silence_hours=10)  # So that those waiting for CI outlast both measured hours.


async def dormant() -> AsyncIterator[Measurement]:
    async with rigged() as rig:
        pulls = await _fleet(rig)
        states = [set(pull.labels) for pull in pulls]
        before = len(rig.model.arrivals)
        idle, a_sweep = await _cpu(rig)
        for mode, seconds in {
            "with webhooks": SWEEP_SECONDS,
            "polling": POLLING_SWEEP_SECONDS,
        }.items():
            rest, points = await _charged_in_an_hour(rig, seconds)
            assert [pull.labels for pull in pulls] == states
            asked = len(rig.model.arrivals) - before
            core = idle + a_sweep / seconds
            quota = max(rest, points) / QUOTA
            yield Measurement(
                f"{DORMANT:,} dormant PRs in {REPOSITORIES} repos, {mode}",
                f"{asked} model calls, at most {core:.2%} of a core, {quota:.1%} of the quota "
                f"({rest} REST calls and {points} GraphQL points an hour)",
                "no model call, 1% of a core, 10% of the hourly quota",
                not asked and core < 0.01 and quota < 0.1,
            )


async def _cpu(rig: Rig) -> tuple[float, float]:
    """A server's share of a core while idle, and its seconds for a sweep of every repository."""
    async with rig.served() as server:
        for repo in rig.github.repos:
            repo.open_pr("A change that makes the sweep look.").close()
        await rig.rest(server)
        rig.github.latency = LATENCY
        cpu = cpu_of(server.pid)
        rig.github.calls.clear()
        await asyncio.sleep(IDLE_SECONDS)
        idle = (cpu_of(server.pid) - cpu) / IDLE_SECONDS
        cpu = cpu_of(server.pid)
        assert not rig.github.calls
        rig.github.announce("installation_repositories", {"action": "added"})
        await until(
            lambda: sum(call.route == "/graphql" for call in rig.github.calls) == REPOSITORIES
        )
        await rig.rest(server)
        return idle, cpu_of(server.pid) - cpu


async def _charged_in_an_hour(rig: Rig, sweep_seconds: int) -> tuple[int, int]:
    """The REST calls and GraphQL points of a simulated hour, 50 minutes after the last change."""
    rig.github.latency = 0
    await rig.serve(sweep_seconds=sweep_seconds, limits=LIMITS)
    await rig.settle(0)
    await rig.pass_time(50 * 60)
    rig.github.calls.clear()
    for _ in range(HOUR // sweep_seconds):
        await rig.pass_time(sweep_seconds)
    is_query = Counter(call.route == "/graphql" for call in rig.github.calls if call.is_charged)
    return is_query[False], is_query[True]


async def _fleet(rig: Rig) -> list[Pull]:
    """The dormant pull requests. Three are really built, and the rest are copies of those."""
    rig.github.latency = 0
    await rig.serve(limits=LIMITS)
    first = repository(rig)
    originals = await _one_of_each(rig, first)
    runs = [await rig.run_of(pull) for pull in originals]
    await rig.stop()
    repos = [first, *(_fork(rig, first) for _ in range(REPOSITORIES - 1))]
    with closing(SqliteStore(rig.settings().store_file)) as store:
        for repo in repos:
            for count in range(len(repo.pulls), DORMANT // REPOSITORIES):
                await _keep(rig, store, _copy(originals[count % 3], repo), runs[count % 3])
    await rig.serve(limits=LIMITS)
    for _ in range(2):  # A run that has just written to its pull request is woken by a sweep.
        await rig.settle(0, seconds=400)
        rig.clock.skip(SWEEP_SECONDS)
    await rig.settle(0, seconds=400)
    await rig.stop()
    pulls: list[Pull] = []
    for repo in repos:
        pulls += repo.pulls.values()
    return pulls


async def _one_of_each(rig: Rig, repo: Repo) -> list[Pull]:
    ready = repo.open_pr(SPEC, "Ready")
    stopped = repo.open_pr(SPEC, "Stopped")
    will_build(rig, about="# Ready")
    rig.script.will(replies.BUILDER, replies.hand_off("Which alphabet?"), about="# Stopped")
    ready.label(TRIGGER)
    stopped.label(TRIGGER)
    await rig.settle()
    repo.ci.automatic = False
    will_build(rig)
    waiting = repo.open_pr(SPEC, "Waiting", {"NOTES": "So that its commit is its own."})
    waiting.label(TRIGGER)
    await rig.settle(0)
    repo.ci.report(waiting.head, "test", None)
    await rig.pass_time(60)
    pulls = [ready, stopped, waiting]
    assert [pull.labels for pull in pulls] == [
        {s.label} for s in (State.READY, State.NEEDS_HUMAN, State.BUILDING)
    ]
    return pulls


def _fork(rig: Rig, original: Repo) -> Repo:
    repo = repository(rig)
    repo.ci.automatic = False
    repo.bare = original.bare
    repo.ci.runs = original.ci.runs
    repo.ci.checks = original.ci.checks
    repo.fact = original.fact
    repo.merged_tree = original.merged_tree
    repo.read = original.read
    return repo


def _copy(original: Pull, repo: Repo) -> Pull:
    pull = copy(original)
    pull.repo = repo
    pull.number = len(repo.pulls) + 1
    pull.text = replace(original.text, id=next(repo.github.ids))
    pull.labels = set(original.labels)
    pull.labellings = list(original.labellings)
    pull.comments = [replace(comment, id=next(repo.github.ids)) for comment in original.comments]
    repo.pulls[pull.number] = pull
    return pull


async def _keep(rig: Rig, store: Store, pull: Pull, run: Run) -> None:
    address = Address(RunKey(pull.repo.id, pull.number), rig.github.installation, pull.repo.name)
    now = rig.clock.now()
    await store.signal(Signal(address, creates=True), now)
    claim = await store.claim(address.key, now, now + 60)
    assert claim
    await store.save(claim.lease, run, now)
    await store.release(claim.lease, claim.signals, now)
