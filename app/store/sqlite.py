"""The store for one machine."""

import asyncio
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from msgspec import json

from app.store import FORMAT
from app.store.group_commit import GroupCommit
from app.store.migrations import decode_run, refuse_newer_format
from app.store.sqlite_schema import SCHEMA
from pipeline.errors import DailyCapReached, LeaseLost, RunCapReached, UserError
from pipeline.facts import Lesson
from pipeline.ports.store import Address, AuditEntry, Claim, Lease, Row, RunKey, Signal
from pipeline.run import Run, State
from pipeline.snapshot import Request

T = TypeVar("T")

_KEY = "repo_id = ? AND number = ?"
_KEEP_RESERVED = "spent = spent + reserved, reserved = 0"  # For calls that never reported a cost.
_RUN = "run"  # The blob that holds the run, apart from the columns that each signal rewrites.


class SqliteStore:
    """One thread does the writes and long reads, in order. Point reads stay on the caller's."""

    def __init__(self, file: Path) -> None:
        try:
            self._db = _open(file)
        except (OSError, sqlite3.Error) as error:
            message = f"The store {file} cannot be opened: {error}. Check FRANKIE_HOME."
            raise UserError(message) from error
        self._reader = sqlite3.connect(file, timeout=30, isolation_level=None)
        self._thread = ThreadPoolExecutor(1, "store")
        self._writes = GroupCommit(self._db)

    def close(self) -> None:
        self._thread.shutdown()
        self._reader.close()
        self._db.close()

    async def signal(self, signal: Signal, now: float) -> bool:
        address = signal.address
        key = address.key
        if not signal.creates and not await self.signals(key):
            return False

        def write() -> bool:
            if signal.delivery and not self._is_first_delivery(signal, now):
                return False
            create = "INSERT OR IGNORE INTO runs (repo_id, number, updated_at) VALUES (?, ?, ?)"
            self._db.execute(create, (*key, now))
            self._db.execute(
                "UPDATE runs SET installation = ?1, repo = ?2, signals = signals + 1,"
                " due_at = min(coalesce(due_at, ?3), ?3) WHERE repo_id = ?4 AND number = ?5",
                (address.installation, address.repo, now, *key),
            )
            if signal.request:
                keep = "INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?)"
                self._db.execute(keep, (*key, signal.request.id, json.encode(signal.request)))
            return True

        return await self._write(write)

    def _is_first_delivery(self, signal: Signal, now: float) -> bool:
        key = signal.address.key
        id = f"{signal.delivery}/{key.repo_id}/{key.number}"
        inserted = self._db.execute("INSERT OR IGNORE INTO deliveries VALUES (?, ?)", (id, now))
        return inserted.rowcount > 0

    async def at_commit(self, repo_id: int, commit: str) -> list[Address]:
        query = "SELECT number, installation, repo FROM runs WHERE repo_id = ? AND head = ?"
        return [
            Address(RunKey(repo_id, number), installation, repo)
            for number, installation, repo in self._reader.execute(query, (repo_id, commit))
        ]

    async def due(self, now: float) -> list[RunKey]:
        query = (
            "SELECT repo_id, number FROM runs"
            " WHERE due_at <= ?1 AND lease_until <= ?1 ORDER BY due_at"
        )
        return [RunKey(*row) for row in self._reader.execute(query, (now,))]

    async def claim(self, key: RunKey, now: float, until: float) -> Claim | None:
        def write() -> Claim | None:
            rows = self._db.execute(
                "UPDATE runs SET epoch = epoch + 1, attempts = attempts + 1, lease_until = ?,"
                f" {_KEEP_RESERVED} WHERE {_KEY} AND due_at <= ? AND lease_until <= ? RETURNING"
                " epoch, installation, repo, signals, attempts, spent, max(due_at, updated_at)",
                (until, *key, now, now),
            ).fetchall()
            if not rows:
                return None
            epoch, installation, repo, signals, attempts, spent, waiting_since = rows[0]
            run = decode_run(self._get(key, _RUN) or b"{}")
            address = Address(key, installation, repo)
            waited = now - waiting_since
            return Claim(Lease(key, epoch), address, run, signals, attempts, spent, waited)

        return await self._write(write)

    async def renew(self, lease: Lease, until: float) -> None:
        await self._change(
            lease, f"UPDATE runs SET lease_until = ? WHERE {_KEY}", until, *lease.key
        )

    async def signals(self, key: RunKey) -> int:
        rows = self._reader.execute(f"SELECT signals FROM runs WHERE {_KEY}", key).fetchall()
        return int(rows[0][0]) if rows else 0

    async def requests(self, key: RunKey) -> list[Request]:
        rows = await self._read(f"SELECT request FROM requests WHERE {_KEY} ORDER BY rowid", *key)
        return [json.decode(request, type=Request) for (request,) in rows]

    async def save(
        self, lease: Lease, run: Run, now: float, audit: Sequence[AuditEntry] = ()
    ) -> None:
        def write() -> None:
            self._db.execute(
                "UPDATE runs SET state = ?, closed = ?, awaiting = ?, mark = ?, head = ?,"
                f" updated_at = ? WHERE {_KEY}",
                (
                    run.state.value,
                    run.lifecycle.closed,
                    run.backoff.awaiting,
                    run.fingerprint,
                    run.head.commit,
                    now,
                    *lease.key,
                ),
            )
            self._db.execute(
                "REPLACE INTO blobs VALUES (?, ?, ?, ?)", (*lease.key, _RUN, json.encode(run))
            )
            self._db.executemany(
                "INSERT INTO audit VALUES (?, ?, ?)", [(*lease.key, json.encode(e)) for e in audit]
            )

        await self._write(write, lease)

    async def release(self, lease: Lease, seen: int, due_at: float | None) -> bool:
        def write() -> bool:
            update = (
                "UPDATE runs SET lease_until = 0, attempts = 0, epoch = epoch + 1,"
                f" {_KEEP_RESERVED} WHERE {_KEY}"
            )
            self._db.execute(update, lease.key)
            sleep = f"UPDATE runs SET due_at = ? WHERE {_KEY} AND signals = ?"
            return bool(self._db.execute(sleep, (due_at, *lease.key, seen)).rowcount)

        return await self._write(write, lease)

    async def charge(
        self,
        lease: Lease,
        day: str,
        dollars: float,
        caps: tuple[float, float] | None = None,
        reserved: float = 0,
    ) -> float:
        def write() -> float:
            of_run = (
                "UPDATE runs SET spent = spent + ?, reserved = reserved + ?"
                f" WHERE {_KEY} RETURNING spent + reserved"
            )
            of_day = (
                "INSERT INTO days VALUES (?1, ?2)"
                " ON CONFLICT DO UPDATE SET spent = spent + ?2 RETURNING spent"
            )
            amounts = (dollars - reserved, reserved)
            [(run_total,)] = self._db.execute(of_run, (*amounts, *lease.key)).fetchall()
            [(day_total,)] = self._db.execute(of_day, (day, dollars)).fetchall()
            if caps and run_total > caps[0]:
                raise RunCapReached
            if caps and day_total > caps[1]:
                raise DailyCapReached
            return float(run_total)

        # A turn waits for the disk once, as it reserves. A power cut loses only the turn in flight.
        return await self._write(write, lease, synced=caps is not None)

    async def append(self, lease: Lease, process: str, index: int, entry: bytes) -> None:
        insert = "INSERT INTO journal VALUES (?, ?, ?, ?, ?)"
        await self._change(lease, insert, *lease.key, process, index, entry, synced=False)

    async def journal(self, key: RunKey, process: str) -> list[bytes]:
        query = f"SELECT entry FROM journal WHERE {_KEY} AND process = ? ORDER BY position"
        return [entry for (entry,) in await self._read(query, *key, process)]

    async def processes(self, key: RunKey) -> list[str]:
        query = f"SELECT process FROM journal WHERE {_KEY} AND position = 0 ORDER BY rowid"
        return [process for (process,) in await self._read(query, *key)]

    async def put(self, lease: Lease, name: str, value: bytes) -> None:
        await self._change(lease, "REPLACE INTO blobs VALUES (?, ?, ?, ?)", *lease.key, name, value)

    async def get(self, key: RunKey, name: str) -> bytes | None:
        return await self._on_thread(lambda: self._get(key, name))

    async def put_shared(self, lease: Lease, name: str, value: bytes, until: float) -> None:
        statement = "REPLACE INTO shared VALUES (?, ?, ?, ?)"
        await self._change(lease, statement, lease.key.repo_id, name, value, until)

    async def get_shared(self, repo_id: int, name: str, now: float) -> bytes | None:
        query = "SELECT value FROM shared WHERE repo_id = ? AND name = ? AND until > ?"
        rows = await self._read(query, repo_id, name, now)
        return bytes(rows[0][0]) if rows else None

    async def rows(self, repo_id: int | None = None) -> list[Row]:
        query = (
            "SELECT repo_id, number, installation, repo, state, closed,"
            " awaiting, mark, spent, due_at, updated_at FROM runs"
        )
        if repo_id is None:
            found = await self._read(query)
        else:
            found = await self._read(f"{query} WHERE repo_id = ?", repo_id)
        return [_row(*columns) for columns in found]

    async def run(self, key: RunKey) -> Run | None:
        stored = await self.get(key, _RUN)
        return decode_run(stored) if stored else None

    async def audit(self, key: RunKey) -> list[AuditEntry]:
        rows = await self._read(f"SELECT entry FROM audit WHERE {_KEY} ORDER BY rowid", *key)
        return [json.decode(entry, type=AuditEntry) for (entry,) in rows]

    async def lessons(self, repo_id: int) -> list[Lesson]:
        rows = await self._read("SELECT lesson FROM lessons WHERE repo_id = ?", repo_id)
        return [json.decode(lesson, type=Lesson) for (lesson,) in rows]

    async def save_lesson(self, repo_id: int, lesson: Lesson) -> None:
        statement = "REPLACE INTO lessons VALUES (?, ?, ?)"
        await self._change(None, statement, repo_id, lesson.id, json.encode(lesson))

    async def delete_lesson(self, repo_id: int, id: str) -> None:
        await self._change(None, "DELETE FROM lessons WHERE repo_id = ? AND id = ?", repo_id, id)

    async def swept_at(self) -> float | None:
        rows = await self._read("SELECT at FROM sweep")
        return float(rows[0][0]) if rows else None

    async def unswept(self) -> dict[str, float]:
        rows = await self._read("SELECT places FROM unswept")
        return json.decode(rows[0][0], type=dict[str, float]) if rows else {}

    async def mark_swept(self, at: float, unswept: Mapping[str, float]) -> None:
        # The places first: after a crash between the two, the next sweep only looks further back.
        places = json.encode(unswept)
        await self._change(None, "REPLACE INTO unswept VALUES (1, ?)", places, synced=False)
        await self._change(None, "REPLACE INTO sweep VALUES (1, ?)", at, synced=False)

    def _get(self, key: RunKey, name: str) -> bytes | None:
        rows = self._db.execute(
            f"SELECT value FROM blobs WHERE {_KEY} AND name = ?", (*key, name)
        ).fetchall()
        return bytes(rows[0][0]) if rows else None

    async def _read(self, query: str, *values: object) -> list[Any]:
        return await self._on_thread(lambda: self._db.execute(query, values).fetchall())

    async def _change(
        self, lease: Lease | None, statement: str, *values: object, synced: bool = True
    ) -> None:
        await self._write(lambda: self._db.execute(statement, values).rowcount, lease, synced)

    async def _write(
        self, write: Callable[[], T], lease: Lease | None = None, synced: bool = True
    ) -> T:
        def fenced() -> T:
            held = f"SELECT 1 FROM runs WHERE {_KEY} AND epoch = ?"
            if lease and not self._db.execute(held, (*lease.key, lease.epoch)).fetchall():
                raise LeaseLost
            return write()

        return await self._on_thread(self._writes.add(fenced, synced))

    async def _on_thread(self, function: Callable[[], T]) -> T:
        # A cancelled caller's write still happens, so that it cannot be left half in doubt.
        return await asyncio.shield(
            asyncio.get_running_loop().run_in_executor(self._thread, function)
        )


def _open(file: Path) -> sqlite3.Connection:
    """Connect, making the store or bringing it up to this format if need be."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not file.exists():
        file.touch(0o600)  # It holds private code. SQLite gives its other files the same mode.
    db = sqlite3.connect(file, timeout=30, isolation_level=None, check_same_thread=False)
    [(found,)] = db.execute("PRAGMA user_version").fetchall()
    refuse_newer_format(found, str(file))
    db.execute("PRAGMA journal_mode = WAL")
    db.executescript(SCHEMA)
    _add_reserved_column(db)
    if found < FORMAT:  # An older Frankie now refuses the store, which it would misread.
        db.execute(f"PRAGMA user_version = {FORMAT}")
    return db


def _add_reserved_column(db: sqlite3.Connection) -> None:
    """A store of format 1 lacks it. Two processes may open such a store at once."""
    try:
        db.execute("ALTER TABLE runs ADD COLUMN reserved REAL DEFAULT 0")
    except sqlite3.OperationalError as error:
        if "duplicate column" not in str(error):
            raise


def _row(
    repo_id: int, number: int, installation: int, repo: str, state: str, closed: int, *rest: Any
) -> Row:
    address = Address(RunKey(repo_id, number), installation, repo)
    return Row(address, State(state), bool(closed), *rest)
