import asyncio
from contextlib import suppress

from pipeline.background import stop
from tests.faults import virtual_time


def test_a_task_that_outlives_its_cancellation_through_a_failed_clean_up_is_still_stopped():
    clean_ups = []

    async def call():
        try:
            await asyncio.sleep(3600)
        finally:
            clean_ups.append("begun")
            if len(clean_ups) == 1:
                raise ConnectionError

    async def keep_calling():
        while True:
            with suppress(ConnectionError):
                await call()

    async def story():
        task = asyncio.create_task(keep_calling())
        await asyncio.sleep(1)
        await asyncio.wait_for(stop(task), 600)
        return task.cancelled(), asyncio.get_running_loop().time() < 60

    assert virtual_time.run(story()) == (True, True)
    assert clean_ups == ["begun", "begun"]
