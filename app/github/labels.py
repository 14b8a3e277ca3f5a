"""Create Frankie's labels in a repository."""

from collections.abc import Iterator
from contextlib import suppress

from app.github.api import RepoApi, RequestRefused
from app.github.nodes import LabelledRepository
from pipeline.errors import Gone
from pipeline.run import LABELS, TRIGGER, State

# GitHub allows 80 writes a minute and 500 an hour, and runs need most of those for their comments.
LABELS_PER_WINDOW = 25
WINDOW_SECONDS = 300

_LOOKS = {
    TRIGGER: ("5319e7", "Asks Frankie to build the spec in this pull request"),
    State.BUILDING.label: ("1d76db", "Frankie is working, or waiting for CI"),
    State.SPEC_INCOMPLETE.label: ("fbca04", "Frankie has questions about the spec"),
    State.READY.label: ("0e8a16", "This commit is green, review-clean and self-verified"),
    State.NEEDS_HUMAN.label: ("d93f0b", "Frankie has stopped; its comment says why and what to do"),
    State.CANCELLED.label: ("cfd3d7", "Frankie was told to stop"),
}


def missing_labels(repository: LabelledRepository) -> list[str]:
    """Frankie's labels that the repository lacks. None if its labels could not be read."""
    if not repository.labels:
        return []
    present = {label.name.upper() for label in repository.labels.items}
    return [name for name in LABELS if name not in present]


async def create_label(api: RepoApi, name: str) -> None:
    colour, description = _LOOKS[name]
    with suppress(RequestRefused):  # Another worker may have just made it.
        await api.post("labels", {"name": name, "color": colour, "description": description})


class LabelQueue:
    """The labels that one installation's repositories lack, created a few at a time."""

    def __init__(self) -> None:
        self._wanted: dict[int, tuple[RepoApi, list[str]]] = {}
        self._created_at: list[float] = []

    def want(self, api: RepoApi, names: list[str]) -> None:
        self._wanted[api.repo_id] = (api, names)

    async def create_some(self, now: float) -> None:
        """Create the triggers first, as people need those. A run makes the others if need be."""
        self._created_at = [at for at in self._created_at if at > now - WINDOW_SECONDS]
        waiting = sorted(self._waiting(), key=lambda pair: pair[1] != TRIGGER)
        room = LABELS_PER_WINDOW - len(self._created_at)
        for api, name in waiting[:room]:
            self._created_at.append(now)
            with suppress(Gone):
                await create_label(api, name)
            self._wanted[api.repo_id][1].remove(name)

    def _waiting(self) -> Iterator[tuple[RepoApi, str]]:
        for api, names in self._wanted.values():
            for name in names:
                yield api, name
