"""Write the log to standard error: a JSON object a line, or plain lines on a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime

from guardrails.secrets import redact
from pipeline.orchestrator.logs import fields


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC)
        line = {
            "time": moment.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": redact(record.getMessage()),
            **fields(record),
        }
        if record.exc_info:
            line["exception"] = redact(self.formatException(record.exc_info))
        return json.dumps(line)


class PlainLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = record.levelname if record.levelno > logging.INFO else ""
        pull_request = str(fields(record).get("pr", ""))
        # Escaped as in JSON, so that a model's words cannot fake a line or drive the terminal.
        quoted = json.dumps(redact(record.getMessage()))
        message = quoted[1:-1].replace('\\"', '"')

        words = (self.formatTime(record, "%X"), level, pull_request, message)
        line = " ".join(word for word in words if word)
        if record.exc_info:
            line += "\n" + redact(self.formatException(record.exc_info))
        return line


def start_logging(level: str) -> None:
    """Log Frankie at `level`, and libraries only from warnings: their details hold tokens."""
    handler = logging.StreamHandler()
    handler.setFormatter(PlainLines() if sys.stderr.isatty() else JsonLines())
    logging.basicConfig(
        level=logging.ERROR if level == "error" else logging.WARNING, handlers=[handler], force=True
    )
    logging.captureWarnings(True)
    for package in ("app", "handlers", "pipeline"):
        logging.getLogger(package).setLevel(level.upper())
