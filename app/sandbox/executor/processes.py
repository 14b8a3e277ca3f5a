"""What /proc tells of processes."""

import re
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def children(pid: int) -> Iterator[int]:
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                yield from map(int, (task / "children").read_text().split())


def descendants(pid: int) -> Iterator[int]:
    queue = [pid]
    while queue:
        for child in children(queue.pop()):
            queue.append(child)
            yield child


def is_alive(pid: int) -> bool:
    return _about(pid, "stat").rpartition(") ")[2][:1] not in ("", "Z")


def resident(pid: int) -> int:
    return sum(map(int, _about(pid, "statm").split()[1:2])) * resource.getpagesize()


def own_memory(pid: int) -> int:
    """Its share of the memory that no file backs. A process can hide the exact figure, but not the rough one."""
    shares = re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", _about(pid, "smaps_rollup"))
    return sum(map(int, shares)) * 1024 if shares else resident(pid)


def listens(pid: int) -> bool:
    rows = [
        line.split()
        for table in ("tcp", "tcp6")
        for line in _about(pid, f"net/{table}").splitlines()
    ]
    sockets = {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}
    with suppress(OSError):
        return any(str(link.readlink()) in sockets for link in Path(f"/proc/{pid}/fd").iterdir())
    return False


def _about(pid: int, file: str) -> str:
    with suppress(OSError):
        return Path(f"/proc/{pid}/{file}").read_text(errors="replace")
    return ""
