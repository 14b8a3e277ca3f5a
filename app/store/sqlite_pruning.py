"""Delete from the SQLite store what nothing will read again. New writes reuse the space."""

import sqlite3
from contextlib import closing
from pathlib import Path

from msgspec import json

from app.store import REDELIVERY_SECONDS
from app.store.migrations import decode_run
from pipeline.rules.retention import after_retention

_DONE_WITH = "(:never_close OR closed AND due_at IS NULL) AND updated_at < :before"
_RUN = "repo_id = :repo_id AND number = :number"
# A blob notes which version of a run was trimmed, as one that wakes may write more.
_IS_TRIMMED = (
    "EXISTS (SELECT 1 FROM blobs b WHERE b.repo_id = runs.repo_id AND b.number = runs.number"
    " AND b.name = 'trimmed' AND b.value = CAST(runs.updated_at AS BLOB))"
)
_MARK_TRIMMED = (
    "REPLACE INTO blobs SELECT repo_id, number, 'trimmed', CAST(updated_at AS BLOB)"
    f" FROM runs WHERE {_RUN}"
)
# The name of the run's kept patch. A run that format 1 stored has it in the second place.
_KEPT_PATCH = (
    "SELECT coalesce("
    " json_extract(CAST(value AS TEXT), '$.work.candidate.patch'),"
    " json_extract(CAST(value AS TEXT), '$.candidate.patch')"
    f") FROM blobs WHERE {_RUN} AND name = 'run'"
)


def prune_store(file: Path, before: float, now: float, never_close: bool = False) -> int:
    """Drop the transcripts and patches of runs that closed before `before`, and count those runs.

    Each run stays: were the pull request reopened, a run made anew would obey its old commands
    again, with its spending forgotten. Runs at a terminal `never_close`, so there it is enough to
    have lain unused, and each keeps its unpushed patch.
    """
    terms = {"before": before, "never_close": never_close}
    with closing(sqlite3.connect(file, timeout=30)) as db:
        db.execute("PRAGMA secure_delete = ON")  # Else the text stays in the file's free pages.
        with db:
            db.execute("DELETE FROM deliveries WHERE at < ?", (now - REDELIVERY_SECONDS,))
            if db.execute("PRAGMA table_info(shared)").fetchall():  # An older store has none.
                db.execute("DELETE FROM shared WHERE until <= ?", (now,))
        query = f"SELECT repo_id, number FROM runs WHERE {_DONE_WITH} AND NOT {_IS_TRIMMED}"
        keys = db.execute(query, terms).fetchall()
        for repo_id, number in keys:
            with db:  # A transaction a run, so that a webhook never waits long.
                db.execute("BEGIN IMMEDIATE")
                _trim(db, {"repo_id": repo_id, "number": number, **terms})
    return len(keys)


def _trim(db: sqlite3.Connection, terms: dict[str, object]) -> None:
    row = db.execute(f"SELECT closed FROM runs WHERE {_RUN} AND {_DONE_WITH}", terms).fetchone()
    if not row:
        return  # It has woken since it was listed.
    (is_closed,) = row
    if is_closed:
        the_run = f"{_RUN} AND name = 'run'"
        (stored,) = db.execute(f"SELECT value FROM blobs WHERE {the_run}", terms).fetchone()
        trimmed = json.encode(after_retention(decode_run(stored)))
        db.execute(f"UPDATE blobs SET value = :run WHERE {the_run}", terms | {"run": trimmed})
    db.execute(f"DELETE FROM journal WHERE {_RUN}", terms)
    others = f"name != 'run' AND name IS NOT ({_KEPT_PATCH})"
    db.execute(f"DELETE FROM blobs WHERE {_RUN} AND {others}", terms)
    db.execute(_MARK_TRIMMED, terms)
