"""An event loop whose clock jumps to the next timer, and which has no threads, so that a seed replays exactly."""

import asyncio
import selectors

EPOCH = 1_800_000_000


class _Jumping(selectors.SelectSelector):
    elapsed, real_waits = 0.0, 0

    def select(self, timeout=None):
        if self.real_waits:
            return super().select(0 if timeout == 0 else None)
        assert timeout is not None, "Every task is waiting, and none has a timer."
        self.elapsed += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(_Jumping())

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
    """For one that waits on a real process: the clock stands still meanwhile."""

    async def wait(*arguments, **named):
        (selector := asyncio.get_running_loop()._selector).real_waits += 1
        try:
            return await function(*arguments, **named)
        finally:
            selector.real_waits -= 1

    return wait


def run(coroutine):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(coroutine)
