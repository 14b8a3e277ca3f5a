import asyncio
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from app.store import FORMAT
from app.store.migrations import from_format_1
from app.store.sqlite import SqliteStore
from pipeline.errors import UserError
from tests.stored.keeping import answers, read, restore_dynamodb, restore_sqlite


def only_as_in(old, new):
    """`new` without the fields that a later version has added. A field that it lost is an error."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: only_as_in(old[name], new[name]) for name in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(only_as_in, old, new))
    return new


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
@pytest.mark.parametrize("kind", ["sqlite", "dynamodb"])
def test_a_store_from_each_format_opens_whole(kind, format, request, tmp_path):
    kept = read(Path(__file__).with_name(f"{kind}-{format}.json.xz"))
    if kind == "sqlite":
        store = restore_sqlite(kept, tmp_path / "db")
    else:
        store = restore_dynamodb(kept, request.getfixturevalue("aws").storage())

    with closing(store):
        found = asyncio.run(answers(store))

    expected = kept["answers"]
    if format == 1:
        expected["run"] = from_format_1(expected["run"])
    assert all(expected.values()) and found["run"]["head"]["receipt"]
    assert only_as_in(expected, found) == expected


def test_a_lost_field_is_noticed():
    with pytest.raises(KeyError, match="round"):
        only_as_in({"run": {"round": 2}}, {"run": {}})


def test_each_field_of_a_format_1_run_has_one_place_in_format_2():
    old = read(Path(__file__).with_name("sqlite-1.json.xz"))["answers"]["run"]
    marked = {name: f"was {name}" for name in old} | {"ledger": []}

    moved = json.dumps(from_format_1(marked))

    assert [name for name in old if moved.count(f'"was {name}"') != 1] == ["ledger"]


def test_a_store_from_a_newer_frankie_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")

    with pytest.raises(UserError, match="Upgrade Frankie"):
        SqliteStore(tmp_path / "db")
