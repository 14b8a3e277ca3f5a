"""What /proc tells of processes."""

import os
import re
import resource
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_LISTENING = "0A"  # A socket's state in /proc/net/tcp.


# A limit on file locks, which Linux does not enforce, and which every descendant inherits.
_RLIMIT_LOCKS = 10
_MARK = 1_989_210_347
_MARKED = re.compile(rf"Max file locks +{_MARK} ")


def mark_descendants() -> None:
    """Mark this process and all that it starts, where it cannot adopt their orphans.

    Unlike a variable or a process group, the mark survives all that a daemon does to detach.
    """
    with suppress(OSError, ValueError):
        resource.setrlimit(_RLIMIT_LOCKS, (_MARK, _MARK))


def marked() -> list[int]:
    """The living processes that have the mark."""
    return [pid for pid in _every_process() if _is_marked(pid) and is_alive(pid)]


def children(pid: int) -> Iterator[int]:
    """A process's children. For this process, that includes the orphans it could not adopt."""
    if pid == os.getpid() and _is_marked(pid):
        family = marked()
        yield from (other for other in family if other != pid and _parent(other) not in family)
    if not _kernel_lists_children():
        yield from (other for other in _every_process() if _parent(other) == pid)
        return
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


@cache
def _kernel_lists_children() -> bool:
    return Path("/proc/thread-self/children").exists()


def _every_process() -> list[int]:
    return [int(folder.name) for folder in Path("/proc").glob("[0-9]*")]


def _parent(pid: int) -> int:
    after_name = _read(pid, "stat").rpartition(") ")[2].split()
    return int(after_name[1]) if after_name else 0


def _is_marked(pid: int) -> bool:
    return bool(_MARKED.search(_read(pid, "limits")))


def _read(pid: int, file: str) -> str:
    """A file of /proc/PID, or an empty string if the process has gone."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/{file}").read_text(errors="replace")
    return ""
