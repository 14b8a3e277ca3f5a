"""A slow fetch holds up nobody else, says what it is doing, and ends on a cancel."""

import asyncio
import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from aiohttp import web

from app.git import plumbing
from evals.replies import GATE, question
from pipeline.run import TRIGGER
from tests.kit import CANCELLED, FILES, SPEC, SPEC_INCOMPLETE, sticky


class SlowPacks:
    """GitHub sends the first half of each pack of the slow repositories, and then waits."""

    def __init__(self, world):
        self.begun = 0
        self.released = asyncio.Event()
        world.github.intercept = self._intercept

    async def _intercept(self, request, handler):
        whole = await handler(request)
        if "/slow" not in request.path or b"command=fetch" not in await request.read():
            return whole
        self.begun += 1
        response = web.StreamResponse(headers={"content-type": whole.content_type})
        await response.prepare(request)
        half = len(whole.body) // 2
        await response.write(whole.body[:half])
        await self.released.wait()
        with suppress(ConnectionError):
            await response.write(whole.body[half:])
        return response


@pytest.fixture
async def slow_packs(world):
    packs = SlowPacks(world)
    yield packs
    packs.released.set()


def slow_pull_request(world, number):
    """It has enough objects for git to keep them as a pack."""
    noise = random.Random(0)
    repo = world.github.create_repo(f"acme/slow{number}", FILES)
    stream = b"commit refs/heads/main\ncommitter A <a@example.com> 1 +0000\ndata 0\n"
    stream += f"from {repo.bare.tip('main')}\n".encode()
    for name in range(120):
        stream += b"M 644 inline data/%d\ndata 4000\n%s\n" % (name, noise.randbytes(4000))
    repo.bare.git("fast-import", stdin=stream)
    return repo.open_pr(SPEC)


async def until(condition):
    while not condition():
        await asyncio.sleep(0.05)


def partial_packs(world, pr):
    return list(world.settings().home.glob(f"clones/{pr.repo.id}.git/objects/pack/tmp_*"))


def processes_in_clone(world, pr):
    clone = world.settings().home / f"clones/{pr.repo.id}.git"
    return [cwd for cwd in Path("/proc").glob("[0-9]*/cwd") if os.path.realpath(cwd) == str(clone)]


async def test_six_slow_fetches_hold_up_neither_another_run_nor_a_cancel(world, pr, slow_packs):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(6))  # As on two cores.
    slow = [slow_pull_request(world, number) for number in range(6)]
    for one in slow:
        one.label(TRIGGER)
    await until(lambda: all(partial_packs(world, one) for one in slow))
    assert processes_in_clone(world, slow[0])

    world.script.will(GATE, question("Which?"))
    pr.label(TRIGGER)
    await until(lambda: pr.labels == {SPEC_INCOMPLETE})
    for one in slow:
        one.comment("/frankie cancel")
    await until(lambda: all(one.labels == {CANCELLED} for one in slow))

    await until(lambda: not any(processes_in_clone(world, one) for one in slow))
    await until(lambda: not any(partial_packs(world, one) for one in slow))


async def test_a_long_first_fetch_says_so_and_has_no_time_limit(world, slow_packs, monkeypatch):
    limits = []
    run = plumbing.GitProcess.run

    def noting(process):
        if process.arguments[0] == "fetch":
            limits.append(process.seconds)
        return run(process)

    monkeypatch.setattr(plumbing.GitProcess, "run", noting)
    pr = slow_pull_request(world, 0)
    world.script.will(GATE, question("Which?"))
    pr.label(TRIGGER)
    await until(lambda: pr.bot_comments and "git to fetch this repository" in sticky(pr))
    slow_packs.released.set()
    await world.settle()

    assert (pr.labels, slow_packs.begun, limits) == ({SPEC_INCOMPLETE}, 1, [None])
    assert "git to fetch" not in sticky(pr)
    assert partial_packs(world, pr) == []
