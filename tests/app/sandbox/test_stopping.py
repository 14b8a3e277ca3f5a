import asyncio
from contextlib import suppress
from pathlib import Path

from tests.app.sandbox.bench import sandbox, workbench


async def test_a_sandbox_that_is_cancelled_as_it_starts_ends_and_leaves_no_process(tmp_path):
    async with workbench(tmp_path) as (bench, head), asyncio.timeout(120):
        for delay in range(40):  # Bubblewrap's child is tied to its parent only some milliseconds after it begins.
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
