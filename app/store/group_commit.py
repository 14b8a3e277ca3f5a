"""Let the writes that are waiting share one transaction, and so one wait for the disk."""

import sqlite3
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class _Write(NamedTuple):
    do: Callable[[], Any]
    synced: bool
    outcome: Future[Any]


class GroupCommit:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._waiting: deque[_Write] = deque()

    def add(self, write: Callable[[], T], synced: bool = True) -> Callable[[], T]:
        """Call the answer on the connection's thread. It returns once the write is durable, or raises.

        A write that is not `synced` survives a crash at once, and a power cut from the next one that is.
        """
        outcome: Future[T] = Future()
        self._waiting.append(_Write(write, synced, outcome))

        def commit() -> T:
            if not outcome.done():
                self._commit([self._waiting.popleft() for _ in range(len(self._waiting))])
            return outcome.result()

        return commit

    def _commit(self, group: list[_Write]) -> None:
        try:
            self._db.execute(
                f"PRAGMA synchronous = {'FULL' if any(write.synced for write in group) else 'NORMAL'}"
            )
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                results = [self._attempt(write.do) for write in group]
        except Exception as error:
            results = [error] * len(group)
        for (_, _, outcome), result in zip(group, results, strict=True):
            (outcome.set_exception if isinstance(result, Exception) else outcome.set_result)(result)

    def _attempt(self, write: Callable[[], Any]) -> Any:
        """A write that fails is undone alone, unless SQLite has undone them all, as it may on a full disk."""
        self._db.execute("SAVEPOINT one")  # The commit releases it.
        try:
            return write()
        except Exception as error:
            if not self._db.in_transaction:
                raise
            self._db.execute("ROLLBACK TO one")
            return error
