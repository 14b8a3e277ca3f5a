"""python -m tests.stored.keeping: keep a store of each kind, with all that it answers."""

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
from pipeline.environment.plans import KEPT_PLAN, KeptPlan
from pipeline.ports.store import Signal
from pipeline.run import TRIGGER
from tests.aws.emulator import emulating
from tests.faults import virtual_time
from tests.faults.cast import NO_WORKING_PLAN
from tests.faults.rig import Rig
from tests.faults.tape import all_items
from tests.kit import READY

LARGE = "result/large"


async def answers(store):
    """All that the store says of its one run, as JSON."""
    [row] = await store.rows()
    key = row.address.key
    run = await store.run(key)
    journals = {}
    for id in await store.processes(key):
        process = Process(id, await store.journal(key, id))
        journals[id] = (process.messages, process.cost, process.patch, process.verdict)
    found = {
        "row": row,
        "run": run,
        "requests": await store.requests(key),
        "audit": await store.audit(key),
        "journals": journals,
        "large": await store.get(key, LARGE),
        "lessons": await store.lessons(key.repo_id),
    }
    plan = await store.get_shared(key.repo_id, KEPT_PLAN, row.updated_at)
    if plan:
        found["plan"] = msgspec.json.decode(plan, type=KeptPlan)
    if run.examination.exam:
        found["exam"] = await store.get(key, run.examination.exam.files)
    return msgspec.json.decode(msgspec.json.encode(found, order="deterministic"))


async def fill(store):
    """One run with a set-up worker, a lesson, an examiner's catch, feedback and a question."""
    rig = Rig(store, flaws=("bug",), seconds=lambda: 2, machines=1, files=NO_WORKING_PLAN)
    pr = rig.pr
    pr.comment("/frankie remember: Use integers.")
    await rig.settle()
    pr.label(TRIGGER)
    await rig.settle()
    for text in ("Please add a note.", "What does it do?", "Rewrite it in Rust."):
        pr.comment_on("calc.py", 1, text)
    pr.comment("/frankie ask Is it tested?")
    await rig.settle()
    await rig.close()
    assert (pr.labels, rig.errors) == ({READY}, [])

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
        typed = {name: _with_bytes(value) for name, value in item.items()}
        stack.account.call("dynamodb", "put_item", TableName=stack.table, Item=typed)
    for name, body in kept["objects"].items():
        content = base64.b64decode(body)
        stack.account.call("s3", "put_object", Bucket=stack.bucket, Key=name, Body=content)
    return DynamoStore(stack)


def _with_bytes(value):
    return {"B": base64.b64decode(value["B"])} if "B" in value else value


def _sqlite(folder):
    with closing(SqliteStore(folder / "db")) as store:
        found = virtual_time.run(fill(store))
    with closing(sqlite3.connect(folder / "db")) as db:
        statements = [*db.iterdump(), f"PRAGMA user_version = {FORMAT};"]
    return {"answers": found, "sql": "\n".join(statements)}


def _dynamodb(folder):
    with emulating(folder) as aws:
        stack = aws.storage()
        call = stack.account.call
        with closing(DynamoStore(stack)) as store:
            found = virtual_time.run(fill(store))
        objects = {}
        for listed in call("s3", "list_objects_v2", Bucket=stack.bucket)["Contents"]:
            name = listed["Key"]
            objects[name] = call("s3", "get_object", Bucket=stack.bucket, Key=name)["Body"]
        items = all_items(stack.account, stack.table)
    return {"answers": found, "items": items, "objects": objects}


if __name__ == "__main__":
    for kind, make in (("sqlite", _sqlite), ("dynamodb", _dynamodb)):
        with tempfile.TemporaryDirectory() as scratch:
            content = lzma.compress(msgspec.json.encode(make(Path(scratch))))
        Path(__file__).with_name(f"{kind}-{FORMAT}.json.xz").write_bytes(content)
