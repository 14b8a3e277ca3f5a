"""Frankie's commands as processes of their own, against the simulator."""

import asyncio
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from evals.world import World

FRANKIE = str(Path(sys.executable).with_name("frankie"))


@asynccontextmanager
async def listener(*command: str, env: Mapping[str, str]) -> AsyncIterator[tuple[Process, str]]:
    """Start a server. Yields it, and the address that ends the first line which it prints."""
    process = await asyncio.create_subprocess_exec(*command, env=env, stdout=PIPE)
    try:
        assert process.stdout
        line = await process.stdout.readline()
        if not line:
            raise RuntimeError(f"{' '.join(command)} did not start.")
        yield process, line.decode().split()[-1]
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


@asynccontextmanager
async def server_process(
    world: World, under: Sequence[str] = (), **variables: str
) -> AsyncIterator[Process]:
    """Start `frankie serve`, under the command `under` if one is given.

    It is on the real clock, so it gets no quiet periods.
    """
    quick = {f"FRANKIE_LIMITS__{name}_QUIET_SECONDS": "0" for name in ("CI", "FEEDBACK", "PERSON")}
    env = world.environment(**quick | variables)
    async with listener(*under, FRANKIE, "serve", "--port", "0", env=env) as (process, url):
        world.github.webhook_url = f"{url}/webhook"
        yield process
