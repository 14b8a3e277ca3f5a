"""Run commands within the limits, and leave nothing running but the repository's services."""

import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

from . import MB, Refusal
from .layout import Layout
from .limits import ResourceLimits
from .processes import children, descendants, is_alive, listens

OUTPUT_KEPT = 2 * MB
SERVER_SECONDS = 30
SERVICE_SECONDS = 120
POLL_SECONDS = 0.05


class ShellResult(NamedTuple):
    exit: int
    output: str
    stopped: str  # Names the limit at which it was killed, if any.


class Shell:
    def __init__(self, layout: Layout, limits: ResourceLimits) -> None:
        self.layout = layout
        self.limits = limits
        self.services: list[dict[str, Any]] = []  # Those not yet started.
        self.spared = set(children(os.getpid()))  # Processes that outlive a command.

    def start_services(self) -> None:
        while self.services:
            service = self.services[0]
            command = service["command"]
            seconds = service.get("seconds") or SERVICE_SECONDS
            result = self.run(command, service["cwd"], seconds, {}, spare=True)
            if result.exit:
                said = f"{result.stopped}\n{result.output[-3000:]}".strip()
                raise Refusal(f"The service `{command}` did not start.\n{said}")
            del self.services[0]

    def run(
        self,
        command: str,
        cwd: str,
        seconds: float,
        env: dict[str, str],
        spare: bool = False,
        watch: Callable[[], str] = lambda: "",
    ) -> ShellResult:
        """Run a command in bash. With `spare`, it may leave a server running, or be one.

        `watch` is asked now and then, and stops the command by returning a reason.
        """
        with tempfile.TemporaryFile(dir=self.layout.tmp) as output:
            child = subprocess.Popen(
                [self.layout.bash, "-o", "pipefail", "-c", command],
                cwd=self.layout.work / cwd,
                env=self.layout.env | env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            stopped = self._wait(child.pid, seconds, output, spare, watch)
            if spare and not stopped and not child.poll():
                self._spare_servers()
                status = 0
            else:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                status = child.wait()
            self._kill_leftovers()
            if stopped and not status:
                status = 1
            return ShellResult(status, _head_and_tail(output), stopped)

    def _spare_servers(self) -> None:
        """Keep what a service left running, once it has opened its port or had time to."""
        deadline = time.monotonic() + SERVER_SECONDS
        while True:
            servers = [pid for pid in self._leftovers() if is_alive(pid)]
            is_up = any(map(listens, _with_descendants(servers)))
            if not servers or is_up or time.monotonic() > deadline:
                break
            time.sleep(POLL_SECONDS)
        self.spared.update(servers)

    def _wait(
        self,
        pid: int,
        seconds: float,
        output: IO[bytes],
        until_listening: bool,
        watch: Callable[[], str],
    ) -> str:
        """Wait for the process to end. Returns a sentence if it exceeds a limit first."""
        deadline = time.monotonic() + seconds
        self.limits.begin()
        with _waiting_for(pid) as has_ended:
            while True:
                is_done = has_ended() or (until_listening and listens(pid))
                exceeded = self.limits.exceeded(os.fstat(output.fileno()).st_size)
                if exceeded or is_done:
                    return exceeded
                if time.monotonic() > deadline:
                    return f"Stopped at the time limit of {seconds:.0f} s."
                reason = watch()
                if reason:
                    return reason

    def _leftovers(self) -> list[int]:
        return [pid for pid in children(os.getpid()) if pid not in self.spared]

    def _kill_leftovers(self) -> None:
        orphans = self._leftovers()
        while orphans:
            for pid in _with_descendants(orphans):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            for pid in orphans:
                with suppress(ChildProcessError):
                    os.waitpid(pid, 0)
            orphans = self._leftovers()


@contextmanager
def _waiting_for(pid: int) -> Iterator[Callable[[], bool]]:
    """A function that waits a moment for a child to end, and returns whether it has."""
    try:
        handle = os.pidfd_open(pid)
    except (OSError, AttributeError):  # The kernel refuses it, or Python was built without it.
        yield lambda: _polled_end(pid)
        return
    try:
        yield lambda: bool(select.select([handle], [], [], POLL_SECONDS)[0])
    finally:
        os.close(handle)


def _polled_end(pid: int) -> bool:
    for _ in range(10):
        if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            return True
        time.sleep(POLL_SECONDS / 10)
    return False


def _with_descendants(pids: list[int]) -> list[int]:
    family = list(pids)
    for pid in pids:
        family += descendants(pid)
    return family


def _head_and_tail(output: IO[bytes]) -> str:
    half = OUTPUT_KEPT // 2
    size = output.seek(0, os.SEEK_END)
    output.seek(0)
    text = output.read(half)
    if size > OUTPUT_KEPT:
        text += b"\n[%d bytes cut]\n" % (size - OUTPUT_KEPT)
        output.seek(size - half)
    text += output.read(half)
    return text.decode(errors="replace")
