"""Write the log to standard error: a JSON object a line, or plain lines on a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime

from guardrails.secrets import redact
from pipeline.orchestrator.logs import fields


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": redact(record.getMessage()),
            **fields(record),
        }
        trace = (
            {"exception": redact(self.formatException(record.exc_info))} if record.exc_info else {}
        )
        return json.dumps(line | trace)


class PlainLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = record.levelname if record.levelno > logging.INFO else ""
        # Escaped as in JSON, so that the model's words can neither fake a line nor drive the terminal.
        message = json.dumps(redact(record.getMessage()))[1:-1].replace('\\"', '"')
        line = " ".join(
            filter(
                None,
                (self.formatTime(record, "%X"), level, str(fields(record).get("pr", "")), message),
            )
        )
        return (
            f"{line}\n{redact(self.formatException(record.exc_info))}" if record.exc_info else line
        )


def start_logging(level: str) -> None:
    """Libraries say only what is wrong: their chatter holds addresses with tokens in them."""
    handler = logging.StreamHandler()
    handler.setFormatter(PlainLines() if sys.stderr.isatty() else JsonLines())
    logging.basicConfig(
        level=logging.ERROR if level == "error" else logging.WARNING, handlers=[handler], force=True
    )
    logging.captureWarnings(True)
    for package in ("app", "handlers", "pipeline"):
        logging.getLogger(package).setLevel(level.upper())
