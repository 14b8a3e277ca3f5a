"""A command can fill the disk between two looks at it. What another sandbox did meanwhile then means nothing."""

import asyncio
import shutil
import time
from pathlib import Path

from app.sandbox.executor import MB
from app.sandbox.executor.limits import DISK_RESERVE, weigh
from pipeline.errors import Unavailable


class SharedDisk:
    """Whoever fills it keeps its files until it has answered, so a look at each answer is enough."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._full_at = folder, 0.0

    async def vouch_for(self, sandbox: Path, since: float) -> None:
        """A sandbox that holds much gets its answer, which names the disk. Any other must wait and try again."""
        if shutil.disk_usage(self._folder).free < MB:
            self._full_at = time.monotonic()
        if self._full_at >= since and await asyncio.to_thread(weigh, sandbox) <= DISK_RESERVE:
            raise Unavailable("the machine's disk is full")
