"""What /proc tells of processes."""

import re
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_LISTENING = "0A"  # A socket's state in /proc/net/tcp.


def children(pid: int) -> Iterator[int]:
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            listing = _read(pid, f"task/{task.name}/children")
            yield from map(int, listing.split())


def descendants(pid: int) -> Iterator[int]:
    queue = [pid]
    while queue:
        for child in children(queue.pop()):
            queue.append(child)
            yield child


def is_alive(pid: int) -> bool:
    """Whether the process exists and is no zombie."""
    after_name = _read(pid, "stat").rpartition(") ")[2]
    return after_name[:1] not in ("", "Z")


def resident(pid: int) -> int:
    """Its resident memory in bytes, shared pages included."""
    fields = _read(pid, "statm").split()
    pages = int(fields[1]) if fields else 0
    return pages * resource.getpagesize()


def own_memory(pid: int) -> int:
    """Its share of the memory that no file backs, in bytes."""
    shares = re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", _read(pid, "smaps_rollup"))
    if not shares:  # A process can hide the exact figure, but not the rough one.
        return resident(pid)
    return sum(map(int, shares)) * 1024


def listens(pid: int) -> bool:
    """Whether the process holds a listening TCP socket."""
    table = _read(pid, "net/tcp") + _read(pid, "net/tcp6")
    rows = [line.split() for line in table.splitlines()]
    sockets = {f"socket:[{row[9]}]" for row in rows if row[3] == _LISTENING}
    with suppress(OSError):
        links = Path(f"/proc/{pid}/fd").iterdir()
        return any(str(link.readlink()) in sockets for link in links)
    return False


def _read(pid: int, file: str) -> str:
    """A file of /proc/PID, or an empty string if the process has gone."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/{file}").read_text(errors="replace")
    return ""
