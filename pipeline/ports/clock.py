"""Time, and the bound on one step."""

from dataclasses import dataclass
from typing import Protocol

from pipeline.errors import OutOfTime


class Clock(Protocol):
    def now(self) -> float: ...

    async def sleep_until(self, moment: float) -> None: ...


@dataclass(frozen=True)
class Deadline:
    clock: Clock
    at: float

    def allows(self, seconds: float) -> bool:
        return self.clock.now() + seconds <= self.at

    def need(self, seconds: float) -> None:
        """Refuse to start an operation unless its whole allowance is left."""
        if not self.allows(seconds):
            raise OutOfTime
