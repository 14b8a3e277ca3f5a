"""Work that goes on beside a run's stages, for as long as the step that began it."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Hashable
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from pipeline.ports.store import Lease

log = logging.getLogger(__name__)

CLEAN_UP_SECONDS = 30


class BackgroundWork:
    """One for each process.

    Such work only fills caches. If it fails or is stopped, the stage that needs its result does it
    again, and meets any error itself.
    """

    def __init__(self) -> None:
        self._tasks: dict[Lease, dict[Hashable, asyncio.Task[Any]]] = {}
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def start(
        self, lease: Lease, name: Hashable, work: Callable[[], Coroutine[Any, Any, Any]]
    ) -> asyncio.Task[Any]:
        """Begin the work, unless this step has begun work of that name."""
        tasks = self._tasks.setdefault(lease, {})
        if name not in tasks:
            tasks[name] = asyncio.create_task(work())
            tasks[name].add_done_callback(_log_failure)
        return tasks[name]

    async def stop(self, lease: Lease) -> None:
        """End all that the step has begun. Nothing runs while a pull request sleeps."""
        await stop(*self._tasks.pop(lease, {}).values())

    def lock(self, name: Hashable) -> asyncio.Lock:
        """Held while a cache is filled, so that another run waits for the result and reuses it."""
        return self._locks.setdefault(name, asyncio.Lock())


async def together(*work: Coroutine[Any, Any, Any]) -> list[Any]:
    """The results of running all at once. The first error stops the rest, and is raised."""
    tasks = [asyncio.create_task(one) for one in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        await stop(*tasks)


async def stop(*tasks: asyncio.Task[Any]) -> None:
    """Cancel the tasks, and wait until they have ended.

    An error in a task's clean-up takes the place of its cancellation. The task may handle that
    error and go on, so it is cancelled again until it ends.
    """
    while True:
        for task in tasks:
            task.cancel()
        with suppress(TimeoutError):
            async with asyncio.timeout(CLEAN_UP_SECONDS):
                await asyncio.gather(*tasks, return_exceptions=True)
            return


def _log_failure(task: asyncio.Task[Any]) -> None:
    if not task.cancelled() and task.exception():
        log.debug("Work in the background failed: %r", task.exception())
