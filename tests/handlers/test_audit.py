"""`frankie audit`, on stored runs."""

import csv
import io
import json
import time

import pytest

from handlers.cli.audit import audit
from pipeline.errors import UserError
from pipeline.ports.store import AuditEntry
from pipeline.run import Run, State
from tests.handlers.stored import keep_in

DAY = 86_400


def entry(days_ago, actor, event, detail):
    at = time.time() - days_ago * DAY
    return AuditEntry(at, actor, event, detail, State.BUILDING, "", "", 1, "", 0)


@pytest.fixture
async def stored(tmp_path, monkeypatch):
    monkeypatch.setenv("FRANKIE_HOME", str(tmp_path))
    calc = [entry(9, "maintainer", "command", "start"), entry(2, "frankie", "refused", "=G-1\x1b")]
    web = [entry(5, "Reviewer", "command", "allow G-2"), entry(1, "frankie", "verified", "passed")]
    await keep_in(tmp_path / "frankie.db", "acme/calc#1", Run(), audit=calc)
    await keep_in(tmp_path / "frankie.db", "acme/web#4", Run(), audit=web)


@pytest.mark.parametrize(
    ("options", "details"),
    [
        ({}, ["start", "allow G-2", "=G-1\x1b", "passed"]),
        ({"text": "g-"}, ["allow G-2", "=G-1\x1b"]),
        ({"actor": "@reviewer"}, ["allow G-2"]),
        ({"event": "command", "repo": "ACME/calc"}, ["start"]),
        ({"run": "acme/web#4", "limit": 1}, ["passed"]),
        ({"since": "7d", "until": "72h"}, ["allow G-2"]),
        ({"until": "2001-01-01"}, []),
    ],
)
def test_entries_of_all_runs_are_found_oldest_first(stored, capsys, options, details):
    audit(as_json=True, **options)

    assert [one["detail"] for one in json.loads(capsys.readouterr().out)["entries"]] == details


def test_an_export_holds_no_formula_and_a_table_no_control_character(stored, capsys):
    audit(event="refused", as_csv=True)
    [row] = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert (row["run"], row["detail"]) == ("acme/calc#1", "'=G-1\ufffd")

    audit(limit=2)
    table = capsys.readouterr().out
    assert "=G-1\ufffd" in table
    assert "the latest 2 of 4" in table


def test_a_time_that_cannot_be_read_gets_examples():
    with pytest.raises(UserError, match=r"--since 'last week' is not a time\. Write it as"):
        audit(since="last week")
