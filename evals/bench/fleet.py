"""What one run asks of GitHub, and many runs at once."""

import asyncio
import time
from collections.abc import AsyncIterator
from statistics import median

from evals.bench.rig import (
    Measurement,
    has_ended,
    peak_megabytes,
    rigged,
    seconds_until,
    until_ready,
)
from evals.bench.workload import SPEC, repository, will_build
from evals.simulator.github.pull import Pull
from evals.world import until
from pipeline.run import TRIGGER, State

AT_ONCE = 50


async def calls() -> AsyncIterator[Measurement]:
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
    writes = sum(
        call.writes and not call.route.endswith("/access_tokens") for call in rig.github.calls
    )
    figure = f"{count}, of which {writes} write"
    yield Measurement(
        "GitHub API calls in a clean run",
        figure,
        "60, of which 15 write",
        count <= 60 and writes <= 15,
    )


async def fifty() -> AsyncIterator[Measurement]:
    async with rigged() as rig:
        repo = repository(rig)
        pulls = [repo.open_pr(f"{SPEC}\nThis is request {n}.") for n in range(AT_ONCE)]
        async with rig.served() as server:
            for number, pull in enumerate(pulls):
                will_build(rig, about=f"This is request {number}.")
                pull.label(TRIGGER)
            began = time.perf_counter()
            ends: dict[Pull, float] = {}
            shown = asyncio.create_task(
                seconds_until(lambda: all(pull.bot_comments for pull in pulls), 480)
            )

            def all_ended() -> bool:
                for pull in pulls:
                    if pull not in ends and has_ended(pull):
                        ends[pull] = time.perf_counter() - began
                return len(ends) == AT_ONCE

            await until(all_ended, 480)
            await rig.rest(server)
            megabytes = peak_megabytes(server.pid)
        right = sum(
            pull.labels == {State.READY.label} and len(pull.bot_commits) == 1 for pull in pulls
        )
    figure = (
        f"{right} ready with one commit; the last began at {await shown:.0f} s; "
        f"half ended by {median(ends.values()):.0f} s, "
        f"all by {max(ends.values()):.0f} s; {megabytes:.0f} MB"
    )
    yield Measurement(
        f"{AT_ONCE} PRs labelled at once", figure, "all end right, none starved", right == AT_ONCE
    )
