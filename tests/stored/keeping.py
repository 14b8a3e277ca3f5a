"""python -m tests.stored.keeping: keep a store of each kind, in the present format, with all that it answers."""

import base64
import json
import lzma
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec

from app.store import FORMAT
from app.store.dynamodb import DynamoStore
from app.store.sqlite import SqliteStore
from pipeline.engine.journal import Process
from pipeline.ports.store import Signal
from tests.aws.emulator import emulating
from tests.faults import virtual_time
from tests.faults.rig import Faults, Rig
from tests.faults.stories import review_fix_question_decline

LARGE = "result/large"


async def answers(store):
    [row] = await store.rows()
    key = row.address.key
    journals = {id: Process(id, await store.journal(key, id)) for id in await store.processes(key)}
    found = {
        "row": row,
        "run": await store.run(key),
        "requests": await store.requests(key),
        "audit": await store.audit(key),
        "journals": {id: (p.messages, p.cost, p.patch, p.verdict) for id, p in journals.items()},
        "large": await store.get(key, LARGE),
    }
    return msgspec.json.decode(msgspec.json.encode(found, order="deterministic"))


async def fill(store):
    rig = Rig(store, Faults(), flaws=(), seconds=lambda: 2, machines=1)
    async for _ in review_fix_question_decline(rig, rig.pr):
        await rig.settle()
    await rig.close()
    [row] = await store.rows()
    await store.signal(Signal(row.address), row.updated_at)
    claim = await store.claim(row.address.key, row.updated_at, row.updated_at + 1)
    await store.put(claim.lease, LARGE, b"A line of a long log.\n" * 20_000)
    await store.release(claim.lease, claim.signals, None)
    return await answers(store)


def read(file):
    return json.loads(lzma.decompress(file.read_bytes()))


def restore_sqlite(kept, file):
    with closing(sqlite3.connect(file)) as db:
        db.executescript(kept["sql"])
    return SqliteStore(file)


def restore_dynamodb(kept, stack):
    for item in kept["items"]:
        typed = {
            name: {"B": base64.b64decode(v["B"])} if "B" in v else v for name, v in item.items()
        }
        stack.account.call("dynamodb", "put_item", TableName=stack.table, Item=typed)
    for name, body in kept["objects"].items():
        stack.account.call(
            "s3", "put_object", Bucket=stack.bucket, Key=name, Body=base64.b64decode(body)
        )
    return DynamoStore(stack)


def _sqlite(folder):
    with (
        closing(SqliteStore(folder / "db")) as store,
        closing(sqlite3.connect(folder / "db")) as db,
    ):
        found = virtual_time.run(fill(store))
        return {
            "answers": found,
            "sql": "\n".join([*db.iterdump(), f"PRAGMA user_version = {FORMAT};"]),
        }


def _dynamodb(folder):
    with emulating(folder) as aws, closing(DynamoStore(stack := aws.storage())) as store:
        found, account = virtual_time.run(fill(store)), stack.account
        items = [
            item
            for page in account.pages("dynamodb", "scan", TableName=stack.table)
            for item in page["Items"]
        ]
        names = [
            one["Key"]
            for one in account.call("s3", "list_objects_v2", Bucket=stack.bucket)["Contents"]
        ]
        objects = {
            name: account.call("s3", "get_object", Bucket=stack.bucket, Key=name)["Body"]
            for name in names
        }
        return {"answers": found, "items": items, "objects": objects}


if __name__ == "__main__":
    for kind, make in (("sqlite", _sqlite), ("dynamodb", _dynamodb)):
        with tempfile.TemporaryDirectory() as scratch:
            content = lzma.compress(msgspec.json.encode(make(Path(scratch))))
        Path(__file__).with_name(f"{kind}-{FORMAT}.json.xz").write_bytes(content)
