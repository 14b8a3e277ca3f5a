import json
import logging

from app.log_format import JsonLines, PlainLines
from pipeline.orchestrator import logs
from pipeline.ports.store import Address, RunKey

ADDRESS = Address(RunKey(5, 7), 77, "acme/calc")
TOKEN = "ghp_" + "a1B2" * 9


def test_an_error_logged_outside_its_step_still_names_the_run_and_no_secret(caplog):
    try:
        with logs.about(ADDRESS):
            raise ValueError(TOKEN)
    except ValueError:
        logging.exception("It failed")
    logging.warning("Something else")
    failed, other = (json.loads(JsonLines().format(record)) for record in caplog.records)

    assert (failed["pr"], failed["run"], "pr" in other) == ("acme/calc#7", "5-7", False)
    assert "ValueError" in failed["exception"]
    assert TOKEN not in failed["exception"]


def test_a_message_can_neither_fake_a_line_nor_drive_the_terminal():
    with logs.about(ADDRESS):
        line = PlainLines().format(
            logging.makeLogRecord({"msg": "one\ntwo \x1b[2J", "levelno": logging.INFO})
        )
    assert line.endswith(r" acme/calc#7 one\ntwo \u001b[2J")
