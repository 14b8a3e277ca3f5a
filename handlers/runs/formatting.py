"""Times and sums as a person would say them."""

from datetime import datetime

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))


def duration(seconds: float) -> str:
    for unit, size in _UNITS:
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def ago(then: float, now: float) -> str:
    return "just now" if now - then < 10 else f"{duration(now - then)} ago"


def moment(at: float, pattern: str = "%Y-%m-%d %H:%M:%S %Z") -> str:
    return datetime.fromtimestamp(at).astimezone().strftime(pattern)


def dollars(amount: float) -> str:
    return "<$0.01" if 0.00005 < amount < 0.005 else f"${max(amount, 0):,.2f}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
