import asyncio
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from evals.world import until
from pipeline.errors import Unavailable
from tests.app.sandbox.bench import sandbox, workbench


async def test_a_sandbox_that_is_cancelled_as_it_starts_ends_and_leaves_no_process(tmp_path):
    async with workbench(tmp_path) as (bench, head), asyncio.timeout(120):
        for delay in range(
            40
        ):  # Bubblewrap's child is tied to its parent only some milliseconds after it begins.
            async with sandbox(bench, head) as box:
                call = asyncio.create_task(box.call("list", path="."))
                while not box._process:
                    await asyncio.sleep(0)
                await asyncio.sleep(delay / 4000)
                call.cancel()
                await asyncio.wait([call])

    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            assert bytes(tmp_path) not in command.read_bytes()


async def reply(box):
    with suppress(Unavailable):
        await box.call("list", path=".")


async def close(box):
    await box.aclose()


@pytest.mark.parametrize("last_act", [reply, close])
async def test_a_command_that_ran_while_another_sandbox_filled_the_disk_is_put_off(
    tmp_path, monkeypatch, last_act
):
    async with (
        workbench(tmp_path) as (bench, head),
        sandbox(bench, head) as modest,
        sandbox(bench, head) as greedy,
    ):
        await modest.call("shell", command="head -c 65M /dev/zero > cache", seconds=100)
        await greedy.call("shell", command="head -c 65M /dev/zero > junk", seconds=100)
        check = "touch begun; until [ -e go ]; do sleep 0.01; done"
        checking = asyncio.create_task(
            modest.call("check", command=check, cwd=".", seconds=100, env={})
        )
        await until(lambda: modest._folder and (modest._folder / "work/begun").exists())
        with monkeypatch.context() as for_a_moment:
            full = shutil.disk_usage(tmp_path)._replace(free=0)
            for_a_moment.setattr(shutil, "disk_usage", lambda path: full)
            await last_act(greedy)
        (modest._folder / "work/go").touch()

        with pytest.raises(Unavailable, match="the machine's disk is full"):
            await checking
        assert (await modest.call("check", command="true", cwd=".", seconds=100, env={}))[
            "exit"
        ] == 0
