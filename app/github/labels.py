"""Create Frankie's labels in a repository."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from app.github.api import Refused, RepoApi
from pipeline.run import TRIGGER, State

_LOOKS = {
    TRIGGER: ("5319e7", "Asks Frankie to build the spec in this pull request"),
    State.BUILDING.label: ("1d76db", "Frankie is working, or waiting for CI"),
    State.SPEC_INCOMPLETE.label: ("fbca04", "Frankie has questions about the spec"),
    State.READY.label: ("0e8a16", "This commit is green, review-clean and self-verified"),
    State.NEEDS_HUMAN.label: ("d93f0b", "Frankie has stopped; its comment says why and what to do"),
    State.CANCELLED.label: ("cfd3d7", "Frankie was told to stop"),
}


async def create_labels(api: RepoApi, repository: Any, names: Iterable[str]) -> None:
    """Create those that the `repository` answer lacks."""
    present = {label["name"].upper() for label in repository["labels"]["nodes"]}
    for name in (name for name in names if name not in present):
        with suppress(Refused):  # Another worker may have just made it.
            await api.post(
                "labels", {"name": name, "color": _LOOKS[name][0], "description": _LOOKS[name][1]}
            )
