"""Notice when one sandbox fills the disk, as what the others did meanwhile then means nothing."""

import asyncio
import shutil
import time
from pathlib import Path

from app.sandbox.executor import MB
from app.sandbox.executor.limits import DISK_RESERVE, folder_size
from pipeline.errors import Unavailable


class SharedDisk:
    """Whoever fills it keeps its files until it has replied, so a check at each reply is enough."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._full_at = 0.0

    async def raise_if_was_full(self, sandbox: Path, since: float) -> None:
        """Make the sandbox's caller wait and try again if the disk has been full since that time.

        A sandbox that holds much is the cause, and gets its own reply, which names the disk.
        """
        if shutil.disk_usage(self._folder).free < MB:
            self._full_at = time.monotonic()
        if self._full_at < since:
            return
        if await asyncio.to_thread(folder_size, sandbox) <= DISK_RESERVE:
            raise Unavailable("the machine's disk is full")
