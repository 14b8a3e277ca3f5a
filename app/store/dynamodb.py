"""The store on AWS: one table, with S3 for large values.

A write that makes a run due also wakes a step. The table's keys are:

pk                    sk
repo/REPO             run/NUMBER  the row: lease, signals, spend, and the run at a glance
requests/REPO/NUMBER  ID          commands, as they came
data/REPO/NUMBER      blob/..., journal/..., process/..., audit/...
                                  all that a step writes; closed to the webhook
shared/REPO           NAME        values that a repository's runs share; expires
lessons/REPO          ID          what the repository's writers have taught
delivery/ID           -           expires
day/DATE              -           expires
sweep                 -           when the last whole sweep began, and what refused it
"""

import asyncio
import hashlib
import itertools
import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar
from urllib.parse import quote

from msgspec import json

from app.aws.stack import Stack
from app.store import FORMAT, REDELIVERY_SECONDS
from app.store.dynamodb_table import DELETE, DynamoTable, Item, ItemKey, ItemWrite, setting
from app.store.migrations import decode_run, refuse_newer_format
from pipeline.errors import DailyCapReached, LeaseLost, RunCapReached, Unavailable, UserError
from pipeline.facts import Lesson
from pipeline.ports.store import Address, AuditEntry, Claim, Lease, Row, RunKey, Signal
from pipeline.run import Run, State
from pipeline.snapshot import Request

log = logging.getLogger(__name__)

T = TypeVar("T")

LARGE = 64_000  # An item holds 400 KB, but each KB of it is paid for.
DAYS_KEPT = 400 * 86_400

# For model calls that never reported a cost.
_KEEP_RESERVED = (
    "#spent = if_not_exists(#spent, :zero) + if_not_exists(#reserved, :zero), #reserved = :zero"
)
_RUN = "blob/run"
_NO_HEAD = "-"  # Every row has a head, so that the index of heads lists them all.
_SHARED_OBJECTS = "store/shared/"  # The bucket deletes these after a year.
_SWEEP = ItemKey("sweep")


class _NotNeeded(Exception):
    pass


class DynamoStore:
    """One thread does the writes, in order, so that a step's never contend with each other."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._table = DynamoTable(stack.account, stack.table)
        self._thread = ThreadPoolExecutor(1, "store")
        self._serial = itertools.count()

    def close(self) -> None:
        self._thread.shutdown()

    async def signal(self, signal: Signal, now: float) -> bool:
        key = signal.address.key

        def write() -> bool:
            row = self._table.get(row_of(key))
            if not row and not signal.creates:
                return False
            try:
                self._table.together(*_signalling(signal, now, min(row.get("due_at", now), now)))
            except _NotNeeded:
                return False
            self._wake(key, 0)
            return True

        return await self._write(write)

    async def at_commit(self, repo_id: int, commit: str) -> list[Address]:
        if not 0 < len(commit) <= 64:  # No key may be empty or long.
            return []
        query, values = "#pk = :pk AND #head = :head", {"pk": f"repo/{repo_id}", "head": commit}
        rows = await asyncio.to_thread(
            self._table.query, query, values, IndexName="heads", ConsistentRead=True
        )
        return [_address(row) for row in rows]

    async def due(self, now: float) -> list[RunKey]:
        """The index may lag a little. The claim decides."""
        return [key_of(row) for row in await self._awake(now) if row["lease_until"] <= now]

    async def row(self, key: RunKey, if_due_by: float | None = None) -> Row | None:
        """With `if_due_by`, only if the run could be claimed then."""
        row = await asyncio.to_thread(self._table.get, row_of(key))
        is_wanted = row and (
            if_due_by is None or max(row.get("due_at", math.inf), row["lease_until"]) <= if_due_by
        )
        return _summary(row) if is_wanted else None

    async def busy(self, now: float) -> int:
        """How many steps are running."""
        return sum(row["lease_until"] > now for row in await self._awake(now))

    async def claim(self, key: RunKey, now: float, until: float) -> Claim | None:
        change = ItemWrite(
            row_of(key),
            f"SET #lease_until = :until, {_KEEP_RESERVED} ADD #epoch :one, #attempts :one",
            {"now": now, "until": until, "one": 1, "zero": 0},
            "#due_at <= :now AND #lease_until <= :now",
            _NotNeeded,
        )
        try:
            row = await self._write(lambda: self._table.change(change))
        except _NotNeeded:
            return None
        return Claim(
            Lease(key, row["epoch"]),
            _address(row),
            await self.run(key) or Run(),
            row["signals"],
            row["attempts"],
            spent=float(row.get("spent", 0)),
            waited=now - max(row["due_at"], row["updated_at"]),
        )

    async def renew(self, lease: Lease, until: float) -> None:
        await self._write(
            lambda: self._table.change(_held(lease, "SET #lease_until = :until", until=until))
        )

    async def signals(self, key: RunKey) -> int:
        return int((await asyncio.to_thread(self._table.get, row_of(key))).get("signals", 0))

    async def requests(self, key: RunKey) -> list[Request]:
        items = await asyncio.to_thread(
            self._table.query, "#pk = :pk", {"pk": _requests(key)}, ConsistentRead=True
        )
        return [
            json.decode(item["value"], type=Request)
            for item in sorted(items, key=lambda item: item["came"])
        ]

    async def save(
        self, lease: Lease, run: Run, now: float, audit: Sequence[AuditEntry] = ()
    ) -> None:
        glance = {
            "state": run.state.value,
            "closed": run.lifecycle.closed,
            "awaiting": run.backoff.awaiting,
            "mark": run.fingerprint,
        }
        row = setting(
            row_of(lease.key), glance | {"head": run.head.commit or _NO_HEAD, "updated_at": now}
        )
        values = {_RUN: json.encode(run)} | (
            {f"audit/{self._order(lease)}": json.encode(audit)} if audit else {}
        )
        await self._keep(lease.key, values, _held(lease, row.update, **row.values))

    async def release(self, lease: Lease, seen: int, due_at: float | None) -> bool:
        free = f"ADD #epoch :one SET #lease_until = :zero, #attempts = :zero, {_KEEP_RESERVED}"
        timer = " REMOVE #due_at" if due_at is None else ", #due_at = :due_at"
        sleep = _held(lease, free + timer, one=1, zero=0, due_at=due_at, seen=seen)

        def write() -> bool:
            try:
                self._table.change(
                    replace(sleep, condition=f"{sleep.condition} AND #signals = :seen")
                )
            except LeaseLost:  # Or there is a new signal.
                self._table.change(replace(sleep, update=free))
                self._wake(lease.key, 0)
                return False
            if due_at is not None:
                self._wake(lease.key, due_at)
            return True

        return await self._write(write)

    async def charge(
        self,
        lease: Lease,
        day: str,
        dollars: float,
        caps: tuple[float, float] | None = None,
        reserved: float = 0,
    ) -> float:
        dollars = round(dollars, 12)  # A sum that needs more than 38 digits is refused.
        of_run, of_day = caps or (math.inf, math.inf)
        values = {
            "dollars": dollars,
            "expires": int(time.time() + DAYS_KEPT),
            "room": round(of_day - dollars, 12),
        }
        daily = ItemWrite(
            ItemKey(f"day/{day}"), "ADD #spent :dollars SET #expires = :expires", values
        )
        if math.isfinite(of_day):
            room = "#spent <= :room"
            if dollars <= of_day:
                room += " OR attribute_not_exists(#spent)"
            daily = replace(daily, condition=room, otherwise=DailyCapReached)

        of_the_run = _held(
            lease,
            "ADD #spent :spent, #reserved :reserved",
            spent=round(dollars - reserved, 12),
            reserved=round(reserved, 12),
        )

        def write() -> float:
            row = self._table.get(
                row_of(lease.key)
            )  # Only the lease's holder changes the run's spend.
            total = round(float(row.get("spent", 0) + row.get("reserved", 0)) + dollars, 12)
            if total > of_run and row["epoch"] == lease.epoch:
                raise RunCapReached
            self._table.together(of_the_run, daily)
            return total

        return await self._write(write)

    async def append(self, lease: Lease, process: str, index: int, entry: bytes) -> None:
        listing = {f"process/{self._order(lease)}": process.encode()} if index == 0 else {}
        values = {f"{_journal(process)}{index:09}": entry, **listing}
        await self._keep(lease.key, values, _held(lease), condition="attribute_not_exists(#pk)")

    async def journal(self, key: RunKey, process: str) -> list[bytes]:
        return await self._under(key, _journal(process))

    async def processes(self, key: RunKey) -> list[str]:
        return [process.decode() for process in await self._under(key, "process/")]

    async def put(self, lease: Lease, name: str, value: bytes) -> None:
        await self._keep(lease.key, {f"blob/{name}": value}, _held(lease))

    async def get(self, key: RunKey, name: str) -> bytes | None:
        def read() -> bytes | None:
            item = self._table.get(data_of(key, f"blob/{name}"))
            return self._value(item) if item else None

        return await asyncio.to_thread(read)

    async def put_shared(self, lease: Lease, name: str, value: bytes, until: float) -> None:
        repo_id = lease.key.repo_id

        def write() -> None:
            fields = self._fields(f"{_SHARED_OBJECTS}{repo_id}/", value)
            fields["expires"] = math.ceil(until)
            self._table.together(_held(lease), setting(_shared(repo_id, name), fields))

        await self._write(write)

    async def get_shared(self, repo_id: int, name: str, now: float) -> bytes | None:
        def read() -> bytes | None:
            item = self._table.get(_shared(repo_id, name))
            if not item or item["expires"] <= now:  # DynamoDB deletes an item days late.
                return None
            return self._value(item)

        return await asyncio.to_thread(read)

    async def rows(self, repo_id: int | None = None) -> list[Row]:
        def read() -> list[Item]:
            return (
                self._table.scan("heads")
                if repo_id is None
                else self._table.under(ItemKey(f"repo/{repo_id}", "run/"))
            )

        return [_summary(row) for row in await asyncio.to_thread(read)]

    async def run(self, key: RunKey) -> Run | None:
        stored = await self.get(key, _RUN.removeprefix("blob/"))
        return decode_run(stored) if stored else None

    async def audit(self, key: RunKey) -> list[AuditEntry]:
        saves = await self._under(key, "audit/")
        entries = []
        for save in saves:
            entries += json.decode(save, type=list[AuditEntry])
        return entries

    async def lessons(self, repo_id: int) -> list[Lesson]:
        items = await asyncio.to_thread(self._table.under, _lesson_of(repo_id, "L-"))
        return [json.decode(item["value"], type=Lesson) for item in items]

    async def save_lesson(self, repo_id: int, lesson: Lesson) -> None:
        write = setting(_lesson_of(repo_id, lesson.id), {"value": json.encode(lesson)})
        await self._write(lambda: self._table.change(write))

    async def delete_lesson(self, repo_id: int, id: str) -> None:
        await self._write(lambda: self._table.together(ItemWrite(_lesson_of(repo_id, id), DELETE)))

    async def swept_at(self) -> float | None:
        return (await asyncio.to_thread(self._table.get, _SWEEP)).get("at")

    async def unswept(self) -> dict[str, float]:
        item = await asyncio.to_thread(self._table.get, _SWEEP)
        return json.decode(item.get("unswept", "{}"), type=dict[str, float])

    async def mark_swept(self, at: float, unswept: Mapping[str, float]) -> None:
        mark = {"at": at, "unswept": json.encode(unswept).decode()}
        await self._write(lambda: self._table.change(setting(_SWEEP, mark)))

    async def _awake(self, now: float) -> list[Item]:
        query, values = "#waits = :waits AND #due_at <= :now", {"waits": "yes", "now": now}
        return await asyncio.to_thread(self._table.query, query, values, IndexName="due")

    def _wake(self, key: RunKey, at: float) -> None:
        try:
            self._stack.wake(key, at)
        except (Unavailable, UserError) as error:
            log.warning("%s waits for the sweep: %s", key, error)

    def _order(self, lease: Lease) -> str:
        return f"{lease.epoch:012}/{next(self._serial):012}"

    async def _keep(
        self, key: RunKey, values: dict[str, bytes], fence: ItemWrite, **terms: Any
    ) -> None:
        def write() -> None:
            changes = [
                setting(data_of(key, name), self._fields(objects_of(key), value), **terms)
                for name, value in values.items()
            ]
            self._table.together(fence, *changes)

        await self._write(write)

    def _fields(self, folder: str, value: bytes) -> Item:
        """An S3 object is named for its content, so a step without the lease cannot spoil one."""
        if len(value) <= LARGE:
            return {"value": value, "object": "", "format": FORMAT}
        name = folder + hashlib.sha256(value).hexdigest()
        self._stack.account.call(
            "s3", "put_object", Bucket=self._stack.bucket, Key=name, Body=value
        )
        return {"value": b"", "object": name, "format": FORMAT}

    def _value(self, item: Item) -> bytes:
        refuse_newer_format(item["format"], "The table")
        name = item["object"]
        if name:
            return bytes(
                self._stack.account.call("s3", "get_object", Bucket=self._stack.bucket, Key=name)[
                    "Body"
                ]
            )
        return bytes(item["value"])

    async def _under(self, key: RunKey, prefix: str) -> list[bytes]:
        return await asyncio.to_thread(
            lambda: [self._value(item) for item in self._table.under(data_of(key, prefix))]
        )

    async def _write(self, write: Callable[[], T]) -> T:
        # A cancelled caller's write still happens, and before any later one.
        return await asyncio.shield(asyncio.get_running_loop().run_in_executor(self._thread, write))


def _signalling(signal: Signal, now: float, due_at: float) -> list[ItemWrite]:
    address = signal.address
    key = signal.address.key
    always = {
        "installation": address.installation,
        "repo": address.repo,
        "due_at": due_at,
        "waits": "yes",
    }
    first = {"lease_until": 0, "head": _NO_HEAD, "updated_at": now}
    update = f"{setting(row_of(key), always).update}, {_unless_set(*first)} ADD #signals :one"
    changes = [ItemWrite(row_of(key), update, {**always, **first, "one": 1})]
    if signal.delivery:
        place = ItemKey(f"delivery/{signal.delivery}/{key.repo_id}/{key.number}")
        expiry = int(now + REDELIVERY_SECONDS)
        changes += [
            setting(
                place,
                {"expires": expiry},
                condition="attribute_not_exists(#pk)",
                otherwise=_NotNeeded,
            )
        ]
    request = signal.request
    if request:
        values = {"value": json.encode(request), "came": time.time_ns()}
        changes += [
            ItemWrite(ItemKey(_requests(key), request.id), f"SET {_unless_set(*values)}", values)
        ]
    return changes


def _unless_set(*names: str) -> str:
    return ", ".join(f"#{name} = if_not_exists(#{name}, :{name})" for name in names)


def _held(lease: Lease, update: str = "", **values: Any) -> ItemWrite:
    return ItemWrite(
        row_of(lease.key), update, values | {"epoch": lease.epoch}, "#epoch = :epoch", LeaseLost
    )


def row_of(key: RunKey) -> ItemKey:
    return ItemKey(f"repo/{key.repo_id}", f"run/{key.number}")


def _lesson_of(repo_id: int, id: str) -> ItemKey:
    return ItemKey(f"lessons/{repo_id}", id)


def _requests(key: RunKey) -> str:
    return f"requests/{key.repo_id}/{key.number}"


def _shared(repo_id: int, name: str) -> ItemKey:
    return ItemKey(f"shared/{repo_id}", name)


def data_of(key: RunKey, name: str) -> ItemKey:
    return ItemKey(f"data/{key.repo_id}/{key.number}", name)


def objects_of(key: RunKey) -> str:
    return f"store/{key.repo_id}/{key.number}/"


def _journal(process: str) -> str:
    return f"journal/{quote(process, safe='')}/"


def key_of(row: Item) -> RunKey:
    return RunKey(int(row["pk"].removeprefix("repo/")), int(row["sk"].removeprefix("run/")))


def _address(row: Item) -> Address:
    return Address(key_of(row), row["installation"], row["repo"])


def _summary(row: Item) -> Row:
    state = State(row.get("state", State.IDLE))
    spent = float(row.get("spent", 0))
    words = (row.get("awaiting", ""), row.get("mark", ""))
    return Row(
        _address(row),
        state,
        row.get("closed", False),
        *words,
        spent,
        row.get("due_at"),
        row["updated_at"],
    )
