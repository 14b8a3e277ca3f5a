import sqlite3
from contextlib import closing

import pytest

from app.store.group_commit import GroupCommit


@pytest.fixture
def db(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as db:
        db.execute("CREATE TABLE notes (text)")
        yield db


def note(db, text):
    return lambda: db.execute("INSERT INTO notes VALUES (?)", (text,)).rowcount


def kept(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as other:
        return [text for (text,) in other.execute("SELECT text FROM notes")]


def test_waiting_writes_share_one_commit_and_one_that_fails_is_undone_alone(db, tmp_path):
    def half_done():
        note(db, "half")()
        raise LookupError

    group, statements = GroupCommit(db), []
    db.set_trace_callback(statements.append)
    first, failing, last = map(group.add, (note(db, "first"), half_done, note(db, "last")))

    assert first() == 1
    assert kept(tmp_path) == ["first", "last"]
    with pytest.raises(LookupError):
        failing()
    assert last() == 1
    assert statements.count("COMMIT") == 1


def test_when_the_disk_is_full_no_write_that_was_undone_is_called_done(db, tmp_path):
    db.execute("PRAGMA max_page_count = 5")
    group = GroupCommit(db)

    for commit in list(map(group.add, (note(db, "small"), note(db, "x" * 100_000)))):
        with pytest.raises(sqlite3.OperationalError, match="full"):
            commit()

    assert group.add(note(db, "later"))() == 1
    assert kept(tmp_path) == ["later"]


@pytest.mark.parametrize(("synced", "mode"), [((False, False), "NORMAL"), ((False, True), "FULL")])
def test_a_commit_waits_for_the_disk_if_any_of_its_writes_must(db, synced, mode):
    group, statements = GroupCommit(db), []
    db.set_trace_callback(statements.append)

    commit, _ = (group.add(note(db, "text"), each) for each in synced)
    commit()

    assert statements[0] == f"PRAGMA synchronous = {mode}"
