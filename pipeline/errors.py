"""The ways in which work stops short. Adapters translate their libraries' errors into these."""


class UserError(Exception):
    """Bad input or set-up. The message names the cause and the way to mend it."""


class Unavailable(Exception):
    """An outage or a rate limit: a wait, not a failure."""

    def __init__(self, reason: str, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Blocked(Exception):
    """Neither waiting nor retrying will help; a person must act."""


class Gone(Exception):
    """The pull request is out of reach: it was deleted or archived, or the App was removed."""


class LeaseLost(Exception):
    """Another worker has claimed the run."""


class OutOfTime(Exception):
    """The step has too little time left for the next operation. The work so far is saved."""


class RunCapReached(Exception):
    """The next model call could take this run past its dollar cap."""


class DailyCapReached(Exception):
    """The next model call could take all runs together past the day's dollar cap."""
