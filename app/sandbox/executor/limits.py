"""What a sandbox's commands may use between them."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from . import MB
from .layout import Layout
from .processes import descendants, is_alive, own_memory, resident

DISK_RESERVE = 64 * MB


class Limits:
    def __init__(
        self, place: Layout, memory_mb: int, processes: int, disk_mb: int, output_mb: int
    ) -> None:
        self.root, self.work, self.installed = place.root, place.work, place.installed
        self.memory, self.processes, self.disk, self.output = (
            memory_mb * MB,
            processes,
            disk_mb * MB,
            output_mb * MB,
        )
        self.free_at_start, self.next_weighing = shutil.disk_usage(self.work).free, 0.0

    def begin(self) -> None:
        self.next_weighing = time.monotonic() + 1

    def passed(self, output_size: int) -> str:
        """The limit that is passed, in words, or nothing."""
        family = list(descendants(os.getpid()))
        if len(family) > self.processes and sum(map(is_alive, family)) > self.processes:
            return f"Stopped at the limit of {self.processes} processes."
        # The first measure is cheap, and counts a page once for each process that shares it.
        if sum(map(resident, family)) > self.memory and sum(map(own_memory, family)) > self.memory:
            return f"Stopped at the memory limit of {self.memory // MB} MB."
        if output_size > self.output:
            return f"Stopped at the output limit of {self.output // MB} MB."
        return self._disk_trouble()

    def _disk_trouble(self) -> str:
        """Others share the disk, so its free space is only a hint. Weighing takes a twentieth of the time at most."""
        free, began = shutil.disk_usage(self.work).free, time.monotonic()
        if (
            self.free_at_start - free < self.disk
            and free > DISK_RESERVE
            and began < self.next_weighing
        ):
            return ""
        shared = [] if os.access(self.installed, os.W_OK) else [f"--exclude={self.installed}"]
        used = weigh(self.root, *shared)
        self.free_at_start = free + used
        self.next_weighing = time.monotonic() + max(1, 20 * (time.monotonic() - began))
        if used > self.disk:
            return f"Stopped at the disk limit of {self.disk // MB} MB."
        # The store and other runs need the rest. A sandbox that holds little is not the one to stop.
        return f"Stopped as the machine's disk is full, with {used // MB} MB here." * (
            free < DISK_RESERVE < used
        )


def weigh(folder: Path, *options: str) -> int:
    """In bytes. By `du`, as walking a node_modules in Python is slow."""
    said = subprocess.run(["du", "-sk", *options, "--", folder], capture_output=True).stdout
    return int((said.split() or [b"0"])[0]) * 1024
