"""Processes that outlive the request which started them. The sandbox's limits still hold."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from typing import Any

from . import Refusal
from .processes import descendants, listens
from .shell import Shell

MAX_RUNNING = 8
OUTPUT_SHOWN = 16_000  # Bytes, from the end.
POLL_SECONDS = 0.1
WATCH_SECONDS = 0.25


class LastingProcess:
    def __init__(self, shell: Shell, command: list[str], **pipes: Any) -> None:
        self._shell = shell
        self._log = tempfile.TemporaryFile("a+b", dir=shell.layout.tmp)  # noqa: SIM115
        self._read_to = 0
        self.stopped = ""  # Why it was killed, if it was.
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": self._log, **pipes}
        self.child: subprocess.Popen[bytes] = subprocess.Popen(
            command,
            cwd=shell.layout.work,
            env=shell.layout.env,
            stderr=self._log,
            start_new_session=True,
            **streams,
        )
        shell.spared.add(self.child.pid)

    @property
    def is_running(self) -> bool:
        return self.child.poll() is None

    @property
    def is_listening(self) -> bool:
        return any(map(listens, [self.child.pid, *descendants(self.child.pid)]))

    @property
    def output_size(self) -> int:
        return os.fstat(self._log.fileno()).st_size

    def new_output(self) -> str:
        """What it has written since this was last asked."""
        end = self.output_size
        start = max(self._read_to, end - OUTPUT_SHOWN)
        text = os.pread(self._log.fileno(), end - start, start).decode(errors="replace")
        if start > self._read_to:
            text = f"[{start - self._read_to} bytes cut]\n{text}"
        self._read_to = end
        return text.rstrip()

    def kill(self, reason: str) -> None:
        if not self.is_running:
            return
        self.stopped = reason
        for pid in [self.child.pid, *descendants(self.child.pid)]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.child.wait()
        self._shell.spared.discard(self.child.pid)


class LastingProcesses:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._started: list[LastingProcess] = []  # The model's. An id is a position, from 1.
        self._watched: list[LastingProcess] = []
        # Held during a request, as a command watches the limits itself and reaps all strays.
        self.busy = threading.Lock()

    def spawn(self, command: list[str], **pipes: Any) -> LastingProcess:
        """Start a process that is killed if the sandbox goes past a limit between requests."""
        if not self._watched:
            threading.Thread(target=self._watch_limits, daemon=True).start()
        process = LastingProcess(self._shell, command, **pipes)
        self._watched.append(process)
        return process

    def start(self, command: str, seconds: float) -> str:
        """Start a command, and wait until it listens on a port, ends, or has had `seconds`."""
        if sum(process.is_running for process in self._started) >= MAX_RUNNING:
            raise Refusal(f"{MAX_RUNNING} commands are running, which is the limit. Stop one.")
        self._shell.start_services()
        # The shell stays for what the command puts in the background, which would be a stray.
        process = self.spawn([self._shell.layout.bash, "-c", f"trap wait EXIT\n{command}"])
        self._started.append(process)

        deadline = time.monotonic() + seconds
        while process.is_running and not process.is_listening and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            self._enforce_limits()
        return self.output(len(self._started))

    def output(self, id: int) -> str:
        process = self._find(id)
        if process.is_running:
            status = "is listening" if process.is_listening else "is running"
        elif process.stopped:
            status = f"has ended. {process.stopped}"
        else:
            status = f"has ended with exit status {process.child.returncode}"
        return f"{process.new_output()}\n[Command {id} {status}]".lstrip()

    def stop(self, id: int) -> str:
        self._find(id).kill("Stopped as asked.")
        return self.output(id)

    def _find(self, id: int) -> LastingProcess:
        if not 1 <= id <= len(self._started):
            raise Refusal(
                f"There is no command {id}. If the sandbox was replaced, those that you had "
                "started are gone."
            )
        return self._started[id - 1]

    def _watch_limits(self) -> None:
        while True:
            time.sleep(WATCH_SECONDS)
            with self.busy:
                self._enforce_limits()

    def _enforce_limits(self) -> None:
        running = [process for process in self._watched if process.is_running]
        if not running:
            return
        exceeded = self._shell.limits.exceeded(sum(process.output_size for process in running))
        if exceeded:
            for process in running:
                process.kill(exceeded)
