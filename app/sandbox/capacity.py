"""How much this machine can do at once."""

import os
from contextlib import suppress
from pathlib import Path

from app.sandbox.executor import MB
from app.settings import Settings

_CGROUP = Path("/sys/fs/cgroup")


def checks_at_once(settings: Settings) -> int:
    """One for each core, as far as the memory allows each its limit."""
    if settings.sandbox_checks_at_once:
        return settings.sandbox_checks_at_once
    by_memory = _memory() // (settings.sandbox_memory_mb * MB)
    return max(1, min(_cores(), by_memory))


def _cores() -> int:
    cores = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):  # No container, or one without a quota.
        quota, period = map(int, (_CGROUP / "cpu.max").read_text().split())
        cores = min(cores, round(quota / period))
    return cores


def _memory() -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        memory = min(memory, int((_CGROUP / "memory.max").read_text()))
    return memory
