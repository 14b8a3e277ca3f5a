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
        """Queue `write`, and return a function to call on the connection's thread.

        That function returns once the write is durable, or raises. A write that is not `synced`
        survives a crash at once, and a power cut once a later write is synced.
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
            synced = any(write.synced for write in group)
            self._db.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                results = [self._attempt(write.do) for write in group]
        except Exception as error:
            results = [error] * len(group)
        for write, result in zip(group, results, strict=True):
            if isinstance(result, Exception):
                write.outcome.set_exception(result)
            else:
                write.outcome.set_result(result)

    def _attempt(self, write: Callable[[], Any]) -> Any:
        """Undo a failed write alone, unless SQLite has undone all, as it may on a full disk."""
        self._db.execute("SAVEPOINT one")  # The commit releases it.
        try:
            return write()
        except Exception as error:
            if not self._db.in_transaction:
                raise
            self._db.execute("ROLLBACK TO one")
            return error
