"""An event loop with no threads, whose clock jumps to the next timer. A seed replays exactly."""

import asyncio
import selectors
from contextlib import nullcontext
from contextvars import ContextVar

EPOCH = 1_800_000_000

_HAS_TURN = ContextVar("has_turn", default=False)


class _Jumping(selectors.SelectSelector):
    elapsed = 0.0
    real_waits = 0

    def select(self, timeout=None):
        if timeout == 0:  # A real process is heard only once every task waits, however fast it is.
            return []
        if self.real_waits:
            return super().select(None)
        assert timeout is not None, "Every task is waiting, and none has a timer."
        self.elapsed += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(_Jumping())
        self.turn = asyncio.Lock()  # For waiting on a real process.

    def time(self):
        return self._selector.elapsed

    def run_in_executor(self, executor, function, *arguments):
        future = self.create_future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class VirtualClock:
    def now(self):
        return EPOCH + asyncio.get_running_loop().time()

    async def sleep_until(self, moment):
        await asyncio.sleep(moment - self.now())


def in_no_time(function):
    """For one that waits on a real process. The clock stands still meanwhile.

    Such calls take turns, as two at once would end in an order that differs from run to run.
    """

    async def wait(*arguments, **named):
        loop = asyncio.get_running_loop()
        async with nullcontext() if _HAS_TURN.get() else loop.turn:
            token = _HAS_TURN.set(True)
            loop._selector.real_waits += 1
            try:
                return await function(*arguments, **named)
            finally:
                loop._selector.real_waits -= 1
                _HAS_TURN.reset(token)

    return wait


def run(coroutine):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(coroutine)
