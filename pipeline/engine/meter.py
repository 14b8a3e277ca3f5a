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
        self,
        model: Model,
        store: Store,
        lease: Lease,
        clock: Clock,
        spent: float,
    ) -> None:
        self._model = model
        self._store = store
        self._lease = lease
        self._clock = clock
        self.spent = spent  # Without what is reserved for the calls under way.
        self.caps = (math.inf, math.inf)  # The run's and the day's.
        self.model = ""  # The one that was called last.

    async def complete(self, prompt: Prompt, on_text: OnText = None) -> tuple[Completion, float]:
        """Call the model. Return its reply and the cost in dollars."""
        worst_case = _worst_case(prompt)
        reserved = self._model.price(prompt.model, worst_case)
        day = time.strftime("%Y-%m-%d", time.gmtime(self._clock.now()))
        await self._store.charge(self._lease, day, reserved, self.caps, reserved)

        self.model = prompt.model
        began = self._clock.now()
        reported: list[Usage] = []
        try:
            completion = await self._model.complete(prompt, on_text, reported.append)
        except (asyncio.CancelledError, Unavailable, Blocked, PromptTooLong) as error:
            seconds = self._clock.now() - began
            used = _usage_of_failed_call(error, worst_case, reported, seconds)
            cost = self._model.price(prompt.model, used)
            with suppress(LeaseLost, Unavailable):  # Then the reservation stands.
                await self._settle(day, reserved, cost)
            raise

        cost = self._model.price(prompt.model, completion.usage)
        await self._settle(day, reserved, cost)
        return completion, cost

    async def _settle(self, day: str, reserved: float, cost: float) -> None:
        await self._store.charge(self._lease, day, cost - reserved, reserved=-reserved)
        self.spent += cost


def _worst_case(prompt: Prompt) -> Usage:
    size = prompt.size
    if not size:
        size = len(msgspec.json.encode((prompt.system, prompt.tools, prompt.messages)))
    return Usage(cache_write=size // BYTES_PER_TOKEN, output=prompt.max_tokens)


def _usage_of_failed_call(
    error: BaseException,
    worst_case: Usage,
    reported: list[Usage],
    seconds: float,
) -> Usage:
    """The most that a call which gave no reply can be billed. One that is cut off is billed too."""
    written = min(worst_case.output, int(seconds * TOKENS_PER_SECOND))
    if reported:
        return replace(reported[0], output=written)
    if isinstance(error, asyncio.CancelledError | TimedOut):
        return replace(worst_case, output=written)
    return Usage()  # The request was turned away.
