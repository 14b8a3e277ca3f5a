"""Delete the transcripts and patches of runs that closed long ago.

A TTL cannot do it: that is set when an item is written, and nobody knows then how long the pull
request will stay open.
"""

import asyncio
from contextlib import suppress
from dataclasses import replace

from app.aws.stack import Stack
from app.store.dynamodb import DynamoStore, data_of, key_of, objects_of, row_of
from app.store.dynamodb_table import DELETE, DynamoTable, Item, ItemKey, ItemWrite
from pipeline.ports.store import RunKey

_BATCH = 99  # A transaction holds a hundred items.


class _Woken(Exception):
    pass


async def prune_table(stack: Stack, store: DynamoStore, before: float) -> None:
    """Each run stays, with its audit log, kept patch and examiner's tests, in case of reopening."""
    table = DynamoTable(stack.account, stack.table)
    for row in await asyncio.to_thread(table.scan, "heads"):
        is_done_with = row.get("closed") and "due_at" not in row and row["updated_at"] < before
        if not is_done_with or row.get("pruned") == row["updated_at"]:
            continue
        run = await store.run(key_of(row))
        if not run:
            continue
        kept = {"blob/run"}
        if run.work.candidate:
            kept.add(f"blob/{run.work.candidate.patch}")
        with suppress(_Woken):
            await asyncio.to_thread(_prune, stack, table, row, kept, before)


def _prune(stack: Stack, table: DynamoTable, row: Item, kept: set[str], before: float) -> None:
    key = key_of(row)
    asleep = ItemWrite(row_of(key), "", row, "#epoch = :epoch", _Woken)
    items = table.query("#pk = :pk", {"pk": data_of(key, "").pk}, ConsistentRead=True)
    staying = {
        item["sk"]: item["object"]
        for item in items
        if item["sk"] in kept or item["sk"].startswith(("audit/", "blob/exam/"))
    }
    # From the end, so that a run which is woken meanwhile finds no gap in a journal.
    going = [
        ItemWrite(ItemKey(i["pk"], i["sk"]), DELETE)
        for i in reversed(items)
        if i["sk"] not in staying
    ]
    for start in range(0, len(going), _BATCH):
        table.together(asleep, *going[start : start + _BATCH])
    _delete_objects(stack, key, set(staying.values()), before)
    table.change(replace(asleep, update="SET #pruned = :updated_at"))


def _delete_objects(stack: Stack, key: RunKey, staying: set[str], before: float) -> None:
    for page in stack.account.pages(
        "s3", "list_objects_v2", Bucket=stack.bucket, Prefix=objects_of(key)
    ):
        for found in page.get("Contents", ()):
            if found["Key"] not in staying and found["LastModified"].timestamp() < before:
                stack.account.call("s3", "delete_object", Bucket=stack.bucket, Key=found["Key"])
