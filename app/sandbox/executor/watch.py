"""Learn from the kernel which paths have changed, as git must look at every file to tell."""

import ctypes
import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress

ANYTHING = b"/"

# From inotify(7): modified, attributes, closed after writing, moved from and to, created, deleted.
_ANY_CHANGE = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200
_IS_FOLDER = 0x4000_0000
_EVENT = struct.Struct("iIII")

_libc = ctypes.CDLL(None)


class Watch:
    """Paths are from `root`, and a folder's ends in a slash."""

    def __init__(self, root: bytes) -> None:
        self._root = root
        self._events = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._folders: dict[int, bytes] = {}

    def add(self, folders: Iterable[bytes]) -> None:
        """Watch the folders. If the kernel refuses one, as past the user's quota, give up all."""
        if self._events < 0:
            return
        for folder in folders:
            number = _libc.inotify_add_watch(self._events, self._root + b"/" + folder, _ANY_CHANGE)
            if number < 0:
                os.close(self._events)
                self._events = -1
                return
            self._folders[number] = folder

    def changed(self) -> set[bytes]:
        """The paths that have changed since the last call."""
        if self._events < 0:
            return {ANYTHING}
        paths: set[bytes] = set()
        with suppress(BlockingIOError):
            while True:
                paths.update(self._paths(os.read(self._events, 1 << 16)))
        return paths

    def _paths(self, events: bytes) -> Iterator[bytes]:
        end = 0
        while end < len(events):
            number, kind, _, length = _EVENT.unpack_from(events, end)
            start = end + _EVENT.size
            end = start + length
            name = events[start:end].rstrip(b"\0")
            if not name:  # It is about a watched folder itself, or says that events were lost.
                yield ANYTHING
            elif kind & _IS_FOLDER:
                yield self._folders[number] + name + b"/"
            else:
                yield self._folders[number] + name
