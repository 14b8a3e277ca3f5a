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
GROWTH_ALLOWED = 16 * MB  # While the disk is within its reserve, or the sandbox past its limit.
SECONDS_TO_MAKE_ROOM = 10
DISK_FULL = "the machine's disk is full"


class ResourceLimits:
    def __init__(
        self, layout: Layout, memory_mb: int, processes: int, disk_mb: int, output_mb: int
    ) -> None:
        self.memory = memory_mb * MB
        self.processes = processes
        self.disk = disk_mb * MB
        self.output = output_mb * MB
        self._layout = layout
        self._free_if_empty = shutil.disk_usage(layout.work).free
        self._measure_at = 0.0
        self._used = 0  # As last measured.
        self._used_at_start = 0
        self._used_before_full = 0
        self._make_room_by = 0.0

    def begin(self) -> None:
        """Note that a command starts. A short one is spared the cost of measuring the disk."""
        self._measure_at = time.monotonic() + 1
        if shutil.disk_usage(self._layout.work).free < DISK_RESERVE:
            self._used_before_full = self._measure_disk()
        self._used_at_start = self._measure_disk() if self._used > self.disk else self._used
        self._make_room_by = time.monotonic() + SECONDS_TO_MAKE_ROOM

    def exceeded(self, output_size: int) -> str:
        """A sentence that names the limit which is exceeded, or an empty string."""
        family = list(descendants(os.getpid()))
        if self._too_many(family):
            return f"Stopped at the limit of {self.processes} processes."
        if self._too_large(family):
            return f"Stopped at the memory limit of {self.memory // MB} MB."
        if output_size > self.output:
            return f"Stopped at the output limit of {self.output // MB} MB."
        return self._disk_exceeded()

    def _too_many(self, family: list[int]) -> bool:
        return len(family) > self.processes and sum(map(is_alive, family)) > self.processes

    def _too_large(self, family: list[int]) -> bool:
        # This measure is cheap, and counts a page once for each process that shares it.
        if sum(map(resident, family)) <= self.memory:
            return False
        return sum(map(own_memory, family)) > self.memory

    def _disk_exceeded(self) -> str:
        # Others share the disk, so its free space is only a hint of when to measure.
        free = shutil.disk_usage(self._layout.work).free
        seems_fine = self._free_if_empty - free < self.disk and free > DISK_RESERVE
        if seems_fine and time.monotonic() < self._measure_at:
            return ""
        used = self._measure_disk()
        self._free_if_empty = free + used
        if used > self.disk and not self._may_be_making_room():
            return f"Stopped at the disk limit of {self.disk // MB} MB."
        # The store and other runs need the rest. Only a sandbox that keeps growing is at fault.
        if shutil.disk_usage(self._layout.work).free > DISK_RESERVE:
            self._used_before_full = used
        elif used > self._used_before_full + GROWTH_ALLOWED:
            return f"Stopped as {DISK_FULL}, with {used // MB} MB here."
        return ""

    def _may_be_making_room(self) -> bool:
        """A command that begins past the limit may be the `rm` that ends that."""
        has_grown = self._used > self._used_at_start + GROWTH_ALLOWED
        is_early = time.monotonic() < self._make_room_by
        return self._used_at_start > self.disk and is_early and not has_grown

    def _measure_disk(self) -> int:
        """The bytes that this sandbox holds. Measuring takes a twentieth of the time at most."""
        began = time.monotonic()
        installed = self._layout.installed
        options = [] if os.access(installed, os.W_OK) else [f"--exclude={installed}"]
        self._used = folder_size(self._layout.root, *options)
        ended = time.monotonic()
        self._measure_at = ended + max(1, 20 * (ended - began))
        return self._used


def folder_size(folder: Path, *options: str) -> int:
    """In bytes. By `du`, as walking a node_modules in Python is slow."""
    done = subprocess.run(["du", "-sk", *options, "--", folder], capture_output=True)
    words = done.stdout.split()
    return int(words[0]) * 1024 if words else 0
