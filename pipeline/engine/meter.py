"""The one way to the model: each call's worst case is reserved before it is made."""

import asyncio
import math
import time
from contextlib import suppress
from dataclasses import replace

import msgspec

from pipeline.errors import Blocked, LeaseLost, Unavailable
from pipeline.ports.clock import Clock
from pipeline.ports.model import Completion, Model, OnText, Prompt, PromptTooLong, TimedOut, Usage
from pipeline.ports.store import Lease, Store

BYTES_PER_TOKEN = 2  # Prose has about four; dense code and numbers come close to two.
TOKENS_PER_SECOND = 500  # Well above the speed at which any of the models writes.


class Meter:
    def __init__(
        self, model: Model, store: Store, lease: Lease, clock: Clock, spent: float
    ) -> None:
        self._model, self._store, self._lease, self._clock = model, store, lease, clock
        self.spent = spent
        self.caps = (math.inf, math.inf)  # The run's and the day's.
        self.model = ""  # The one that was called last.

    async def complete(self, prompt: Prompt, on_text: OnText = None) -> tuple[Completion, float]:
        """The reply and its cost. A reply that is cut off is billed too, so it costs the most that it could have."""
        size = prompt.size or len(
            msgspec.json.encode((prompt.system, prompt.tools, prompt.messages))
        )
        most = Usage(cache_write=size // BYTES_PER_TOKEN, output=prompt.max_tokens)
        worst = self._model.price(prompt.model, most)
        day = time.strftime("%Y-%m-%d", time.gmtime(self._clock.now()))
        self.spent = await self._store.charge(self._lease, day, worst, self.caps)
        self.model, began = prompt.model, self._clock.now()
        started: list[Usage] = []
        try:
            completion = await self._model.complete(prompt, on_text, started.append)
        except (asyncio.CancelledError, Unavailable, Blocked, PromptTooLong) as error:
            hung_up = isinstance(error, asyncio.CancelledError | TimedOut)
            written = min(prompt.max_tokens, int((self._clock.now() - began) * TOKENS_PER_SECOND))
            used = (
                replace(started[0] if started else most, output=written)
                if started or hung_up
                else Usage()
            )
            with suppress(LeaseLost, Unavailable):  # Then the reservation stands.
                self.spent = await self._store.charge(
                    self._lease, day, self._model.price(prompt.model, used) - worst
                )
            raise
        cost = self._model.price(prompt.model, completion.usage)
        self.spent = await self._store.charge(self._lease, day, cost - worst)
        return completion, cost
