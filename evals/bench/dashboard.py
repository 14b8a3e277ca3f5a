"""Time the dashboard and commands on many runs: `python -m evals.bench.dashboard [RUNS]`."""

import asyncio
import resource
import sys
import tempfile
import time
from asyncio.subprocess import PIPE
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import aiohttp
from yarl import URL

from app.store.sqlite import SqliteStore
from evals.bench.rig import cpu_of
from evals.demo import story
from evals.processes import FRANKIE, listener
from evals.world import World
from pipeline.ports.store import Address, Row, RunKey, Signal, Store
from pipeline.run import State

REPEATS = 9
REPOSITORIES = 20


async def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with World(Path(folder)).running() as world:
            await play_demo(world)
            with closing(SqliteStore(world.settings().store_file)) as store:
                [original] = await store.rows()
                await copy(store, original, count - 1)
                worker = (await store.processes(original.address.key))[2]
            title = f"{count:,} runs, in milliseconds"
            print(f"{title:<60}      first  first CPU     median median CPU")
            await _time_pages(world, original.address.key, worker)
            for arguments in (["runs"], ["show", str(original.address)]):
                await _report(
                    " ".join(["frankie", *arguments]),
                    partial(_command, world, arguments),
                    _cpu_of_children,
                )


async def play_demo(world: World) -> None:
    story.write_script(world.script)
    repo = world.github.create_repo("demo/textkit", story.files())
    await world.serve()
    await story.play(repo, world.settle, lambda pull, text: None)
    await world.stop()


async def copy(store: Store, original: Row, count: int) -> None:
    """Each copy has the whole record and audit log of the demo's run."""
    run = await store.run(original.address.key)
    audit = await store.audit(original.address.key)
    assert run
    states = list(State)

    async def one(number: int) -> None:
        key = RunKey(number % REPOSITORIES, number)
        now = original.updated_at - number
        await store.signal(Signal(Address(key, 1, f"demo/copy-{key.repo_id}"), creates=True), now)
        claim = await store.claim(key, now, now + 1)
        assert claim
        lifecycle = replace(run.lifecycle, state=states[number % len(states)])
        await store.save(claim.lease, replace(run, lifecycle=lifecycle), now, audit)
        await store.release(claim.lease, claim.signals, None)

    await asyncio.gather(*map(one, range(count)))


async def _time_pages(world: World, key: RunKey, worker: str) -> None:
    run = f"/runs/{key.repo_id}/{key.number}"
    paths = (
        "/",
        "/?state=ready&page=20",
        "/?q=copy-7",
        run,
        f"{run}/transcript?worker={worker}",
        "/scorecard",
    )
    async with listener(FRANKIE, "dashboard", "--port", "0", env=world.environment()) as (
        server,
        link,
    ):
        for path in paths:
            page = URL(link).join(URL(path)).extend_query(URL(link).query)
            await _report(path, partial(_get, str(page)), partial(cpu_of, server.pid))


async def _get(url: str) -> None:
    async with aiohttp.request("GET", url, raise_for_status=True) as response:
        await response.read()


async def _command(world: World, arguments: list[str]) -> None:
    process = await asyncio.create_subprocess_exec(
        FRANKIE, *arguments, env=world.environment(), stdout=PIPE
    )
    await process.communicate()
    assert process.returncode == 0


async def _report(
    name: str, action: Callable[[], Awaitable[None]], cpu_seconds: Callable[[], float]
) -> None:
    times = []
    for _ in range(1 + REPEATS):
        wall = time.perf_counter()
        cpu = cpu_seconds()
        await action()
        times.append((time.perf_counter() - wall, cpu_seconds() - cpu))
    figures = (*times[0], *map(median, zip(*times[1:], strict=True)))
    print(f"{name:<60}" + "".join(f"{1000 * seconds:11.0f}" for seconds in figures), flush=True)


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 10_000))
