"""What a run is waiting for, and how long it waits after something has failed."""

from dataclasses import dataclass, replace
from typing import Self

SHORTEST_WAIT = 10
LONGEST_WAIT = 900
CRASHES_ALLOWED = 2  # In a row. At the next one, a person is told.


def wait_after(failures: int) -> float:
    """Seconds to wait, doubling with each earlier failure in a row."""
    return float(min(LONGEST_WAIT, SHORTEST_WAIT * 2 ** min(failures, 10)))


@dataclass(frozen=True)
class Backoff:
    awaiting: str = ""  # For people: it completes "Waiting for".
    not_before: float = 0  # No work starts before this. The run still looks, and obeys commands.
    limited_until: float = 0  # GitHub gets no calls before this, not even a look.
    refused_at: float = 0  # Since when GitHub has refused to let the run look or show.
    outages: int = 0  # In a row, as are the crashes.
    crashes: int = 0

    def waiting_for(self, awaiting: str) -> Self:
        return replace(self, awaiting=awaiting)

    def not_waiting(self) -> Self:
        return replace(self, awaiting="", not_before=0)

    def after_success(self) -> Self:
        return replace(self, outages=0, crashes=0)

    def after_outage(self, awaiting: str, until: float) -> Self:
        """An action could not reach a service."""
        return replace(self, awaiting=awaiting, not_before=until, outages=self.outages + 1)

    def after_github_outage(self, awaiting: str, until: float) -> Self:
        return replace(self, awaiting=awaiting, limited_until=until, outages=self.outages + 1)

    def after_refusal(self, awaiting: str, now: float) -> Self:
        """GitHub refuses the run: wait as long again as it has refused so far."""
        since = self.refused_at or now
        wait = min(LONGEST_WAIT, max(SHORTEST_WAIT, now - since))
        return replace(self.after_github_outage(awaiting, now + wait), refused_at=since)

    def after_crash(self, now: float) -> Self:
        until = now + wait_after(self.crashes)
        return replace(self, awaiting="another try", not_before=until, crashes=self.crashes + 1)
