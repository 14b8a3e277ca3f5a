"""Notice when one sandbox fills the disk, as what the others did meanwhile then means nothing."""

import asyncio
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from app.sandbox.executor import MB
from app.sandbox.executor.limits import DISK_FULL, DISK_RESERVE, folder_size
from pipeline.errors import Unavailable

RIVALS_SECONDS = 1  # In which all who were writing when the disk filled up have been stopped.


class SharedDisk:
    """It stays full until a sandbox is deleted, so a look then and at each reply is enough."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._full_at = 0.0
        self._stopped: list[tuple[float, int]] = []  # When, and with how many bytes.

    @contextmanager
    def making_room(self) -> Iterator[None]:
        """Wraps a sandbox's deletion, after which nothing would show that the disk was full."""
        was_full = self._is_full()
        yield
        if was_full:
            self._full_at = time.monotonic()

    async def raise_if_spoilt(self, sandbox: Sequence[Path], since: float, reply: bytes) -> None:
        """Make the caller wait and try again if another sandbox has filled the disk since then.

        Of those that were stopped for writing on, the largest is the cause and keeps its reply.
        """
        if self._is_full():
            self._full_at = time.monotonic()
        is_low = shutil.disk_usage(self._folder).free < DISK_RESERVE
        was_full = self._full_at >= since
        had_rival = any(at >= since for at, _ in self._stopped)
        if (is_low or was_full or had_rival) and DISK_FULL.encode() in reply:
            is_spoilt = not await self._is_largest(sandbox, since)
        else:
            is_spoilt = was_full
        if is_spoilt:
            raise Unavailable(DISK_FULL)

    def _is_full(self) -> bool:
        return shutil.disk_usage(self._folder).free < MB

    async def _is_largest(self, sandbox: Sequence[Path], since: float) -> bool:
        size = 0
        for folder in sandbox:
            size += await asyncio.to_thread(folder_size, folder)
        self._stopped = [*self._stopped[-20:], (time.monotonic(), size)]
        await asyncio.sleep(RIVALS_SECONDS)
        return all(size >= other for at, other in self._stopped if at >= since)
