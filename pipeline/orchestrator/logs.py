"""Mark each log line, from any module, with the pull request and the run that it concerns."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pipeline.ports.store import Address, AuditEntry

log = logging.getLogger(__name__)

_ABOUT: ContextVar[dict[str, str]] = ContextVar("about")


@contextmanager
def about(address: Address) -> Iterator[None]:
    token = _ABOUT.set({"pr": str(address), "run": "{}-{}".format(*address.key)})
    try:
        yield
    except Exception as error:  # It is logged further out, where the run is no longer known.
        vars(error)["about"] = _ABOUT.get()
        raise
    finally:
        _ABOUT.reset(token)


def fields(record: logging.LogRecord) -> dict[str, object]:
    error = record.exc_info and record.exc_info[1]
    return {**_ABOUT.get({}), **getattr(error, "about", {}), **getattr(record, "fields", {})}


def audited(entries: Iterable[AuditEntry]) -> None:
    for entry in entries:
        facts = {
            "actor": entry.actor,
            "state": entry.state,
            "round": entry.round,
            "commit": entry.after,
        }
        spent = {"model": entry.model, "cost": round(entry.cost, 6)} if entry.cost else {}
        log.info(
            "%s",
            f"{entry.event} {entry.detail or entry.state}",
            extra={"fields": {"event": entry.event} | facts | spent},
        )
