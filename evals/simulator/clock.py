"""Real time, with jumps over the waits."""

import asyncio
import time
from contextlib import suppress


class SkippingClock:
    def __init__(self) -> None:
        self._skipped = 0.0
        self._jumped = asyncio.Event()

    def now(self) -> float:
        return time.time() + self._skipped

    def skip(self, seconds: float) -> None:
        self._skipped += max(0, seconds)
        self._jumped.set()
        self._jumped = asyncio.Event()

    async def sleep_until(self, moment: float) -> None:
        while self.now() < moment:
            with suppress(TimeoutError):
                async with asyncio.timeout(moment - self.now()):
                    await self._jumped.wait()
