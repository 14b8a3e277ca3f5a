"""Delete from the SQLite store what nothing will read again. New writes reuse the space."""

import sqlite3
from contextlib import closing
from pathlib import Path

from app.store import REDELIVERY_SECONDS

_DONE_WITH = "(:never_close OR closed AND due_at IS NULL) AND updated_at < :before"
_RUN = "repo_id = :repo_id AND number = :number"
_STILL_DONE_WITH = f"{_RUN} AND EXISTS (SELECT 1 FROM runs WHERE {_RUN} AND {_DONE_WITH})"
_HAS_JOURNALS = (
    "EXISTS (SELECT 1 FROM journal j WHERE j.repo_id = runs.repo_id AND j.number = runs.number)"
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

    Each run stays, with its kept patch and its examiner's tests: were the pull request reopened, a
    run made anew would obey its old commands again, with its spending forgotten. Runs at a terminal
    `never_close`, so there it is enough to have lain unused.
    """
    terms = {"before": before, "never_close": never_close}
    with closing(sqlite3.connect(file, timeout=30)) as db:
        with db:
            db.execute("DELETE FROM deliveries WHERE at < ?", (now - REDELIVERY_SECONDS,))
            if db.execute("PRAGMA table_info(shared)").fetchall():  # An older store has none.
                db.execute("DELETE FROM shared WHERE until <= ?", (now,))
        query = f"SELECT repo_id, number FROM runs WHERE {_DONE_WITH} AND {_HAS_JOURNALS}"
        keys = db.execute(query, terms).fetchall()
        for repo_id, number in keys:
            run = {"repo_id": repo_id, "number": number, **terms}
            with db:  # A transaction a run, so that a webhook never waits long.
                db.execute(f"DELETE FROM journal WHERE {_STILL_DONE_WITH}", run)
                db.execute(
                    f"DELETE FROM blobs WHERE {_STILL_DONE_WITH}"
                    " AND name != 'run' AND name NOT LIKE 'exam/%'"
                    f" AND name IS NOT ({_KEPT_PATCH})",
                    run,
                )
    return len(keys)
