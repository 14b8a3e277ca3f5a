"""Run commands within the limits, and leave nothing running but the repository's services."""

import os
import select
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from typing import IO, Any, NamedTuple

from . import MB, Refusal
from .layout import Layout
from .limits import Limits
from .processes import children, descendants, is_alive, listens

OUTPUT_KEPT = 2 * MB
SERVER_SECONDS = 30


class Ran(NamedTuple):
    exit: int
    output: str
    stopped: str  # The limit that it passed.


class Shell:
    def __init__(self, place: Layout, limits: Limits) -> None:
        self.place, self.limits = place, limits
        self.services: list[dict[str, Any]] = []  # Those not yet started.
        self.spared = set(children(os.getpid()))

    def start_services(self) -> None:
        while self.services:
            service = self.services[0]
            ran = self.run(
                service["command"], service["cwd"], service.get("seconds") or 120, {}, spare=True
            )
            if ran.exit:
                said = f"{ran.stopped}\n{ran.output[-3000:]}".strip()
                raise Refusal(f"The service `{service['command']}` did not start.\n{said}")
            del self.services[0]

    def run(
        self, command: str, cwd: str, seconds: float, env: dict[str, str], spare: bool = False
    ) -> Ran:
        """With `spare`, the command may leave a server running, or be one."""
        with tempfile.TemporaryFile(dir=self.place.tmp) as output:
            child = subprocess.Popen(
                [self.place.bash, "-o", "pipefail", "-c", command],
                cwd=self.place.work / cwd,
                env=self.place.env | env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            stopped = self._wait(child.pid, seconds, output, until_listening=spare)
            if spare and not stopped and not child.poll():
                self._spare_servers()
                status = 0
            else:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                status = child.wait()
            self._kill_leftovers()
            return Ran(status or int(bool(stopped)), _ends(output), stopped)

    def _spare_servers(self) -> None:
        """A server that has put itself in the background gets a while to open its port."""
        deadline = time.monotonic() + SERVER_SECONDS
        while new := [pid for pid in set(children(os.getpid())) - self.spared if is_alive(pid)]:
            if time.monotonic() > deadline or any(
                listens(pid) for top in new for pid in (top, *descendants(top))
            ):
                break
            time.sleep(0.05)
        self.spared.update(new)

    def _wait(self, pid: int, seconds: float, output: IO[bytes], until_listening: bool) -> str:
        """Wait for the process to end, or name the limit that it has passed."""
        deadline = time.monotonic() + seconds
        self.limits.begin()
        with open(os.pidfd_open(pid)) as process:  # noqa: PTH123
            while True:
                ended = select.select([process], [], [], 0.05)[0] or (
                    until_listening and listens(pid)
                )
                if (limit := self.limits.passed(os.fstat(output.fileno()).st_size)) or ended:
                    return limit
                if time.monotonic() > deadline:
                    return f"Stopped at the time limit of {seconds:.0f} s."

    def _kill_leftovers(self) -> None:
        while orphans := set(children(os.getpid())) - self.spared:
            for pid in [member for orphan in orphans for member in (orphan, *descendants(orphan))]:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            for pid in orphans:
                with suppress(ChildProcessError):
                    os.waitpid(pid, 0)


def _ends(output: IO[bytes]) -> str:
    size = output.seek(0, os.SEEK_END)
    output.seek(0)
    text = output.read(OUTPUT_KEPT // 2)
    if size > OUTPUT_KEPT:
        text += b"\n[%d bytes cut]\n" % (size - OUTPUT_KEPT)
        output.seek(size - OUTPUT_KEPT // 2)
    return (text + output.read(OUTPUT_KEPT // 2)).decode(errors="replace")
