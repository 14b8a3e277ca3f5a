"""Every run that an operator can see: those of pull requests, and those of `frankie build`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from app.settings import Settings
from app.store.factory import open_store
from app.store.sqlite import SqliteStore
from pipeline.errors import UserError
from pipeline.ports.store import Row, RunKey, Store
from pipeline.run import State

NAMES_OFFERED = 20
NO_RUNS = "There are no runs yet. Label a pull request, or try `frankie build SPEC.md`."

_NAME = re.compile(r"(.+/.+)#(\d+)")
_URL = re.compile(r"(?i)(?:https?://)?[^/\s]+/([^/\s]+/[^/\s]+)/pull/(\d+)(?:[/?#]\S*)?")


class Group(StrEnum):
    """The heading that a run is listed under, the most pressing first."""

    NEEDS_HUMAN = "needs-human"
    SPEC_INCOMPLETE = "spec-incomplete"
    BUILDING = "building"
    READY = "ready"
    IDLE = "idle"
    CANCELLED = "cancelled"
    CLOSED = "closed"

    @property
    def heading(self) -> str:
        return self.replace("-", " ").capitalize()

    @classmethod
    def named(cls, text: str) -> Self:
        try:
            return cls(re.sub(r"[\s_]+", "-", text.strip().lower()))
        except ValueError:
            raise UserError(
                f"There is no state {text!r}. The states are: {', '.join(cls)}."
            ) from None


_GROUPS = {state: Group[state.name] for state in State}


@dataclass(frozen=True)
class RunSource:
    store: Store
    local: bool


@dataclass(slots=True)
class Listing:
    row: Row
    source: RunSource

    @property
    def key(self) -> RunKey:
        return self.row.address.key

    @property
    def store(self) -> Store:
        return self.source.store

    @property
    def name(self) -> str:
        return str(self.row.address)

    @property
    def group(self) -> Group:
        return Group.CLOSED if self.row.closed else _GROUPS[self.row.state]


class Catalog:
    def __init__(self, settings: Settings, stores: ExitStack) -> None:
        self._settings = settings
        self._stores = stores
        self._sources = [RunSource(stores.enter_context(open_store(settings)), local=False)]

    @property
    def sources(self) -> Sequence[RunSource]:
        # The first local build may come while a dashboard is running.
        if len(self._sources) == 1 and self._settings.builds_file.exists():
            builds = self._stores.enter_context(closing(SqliteStore(self._settings.builds_file)))
            self._sources.append(RunSource(builds, local=True))
        return self._sources

    async def listings(self, repo_id: int | None = None) -> list[Listing]:
        """The latest to change comes first."""
        found: list[Listing] = []
        for source in self.sources:
            found += [Listing(row, source) for row in await source.store.rows(repo_id)]
        return sorted(found, key=lambda listing: listing.row.updated_at, reverse=True)

    async def at(self, key: RunKey) -> Listing | None:
        for listing in await self.listings(key.repo_id):
            if listing.key == key:
                return listing
        return None

    async def find(self, name: str) -> Listing:
        """The run of that name, or a `UserError` that lists some which exist."""
        listings = await self.listings()
        found = named(listings, name)
        if found:
            return found
        sentences = [f"There is no run {name!r}."]
        if not canonical(name):
            sentences.append("Name one by its pull request's URL, or as owner/name#N.")
        sentences.append(f"The runs are: {_offered(listings, name)}." if listings else NO_RUNS)
        raise UserError(" ".join(sentences))

    def url(self, listing: Listing) -> str | None:
        """The address of the run's pull request. A local build has none."""
        return self._on_github(listing, f"pull/{listing.key.number}")

    def commit_url(self, listing: Listing, commit: str) -> str | None:
        return self._on_github(listing, f"commit/{commit}")

    def _on_github(self, listing: Listing, path: str) -> str | None:
        if listing.source.local:
            return None
        return f"{self._settings.github_url}/{listing.row.address.repo}/{path}"


@contextmanager
def open_catalog(settings: Settings) -> Iterator[Catalog]:
    with ExitStack() as stores:
        yield Catalog(settings, stores)


def canonical(name: str) -> str | None:
    """`owner/name#N` in lower case, from that or from a pull request's URL."""
    found = _URL.fullmatch(name.strip()) or _NAME.fullmatch(name.strip())
    return f"{found[1].lower()}#{found[2]}" if found else None


def named(listings: Sequence[Listing], name: str) -> Listing | None:
    """The first run of that name, since a new repository can take the name of a deleted one."""
    wanted = canonical(name)
    if not wanted:
        return None
    return next((listing for listing in listings if listing.name.lower() == wanted), None)


def _offered(listings: Sequence[Listing], name: str) -> str:
    """Some names of runs, with those of the same repository as `name` first."""
    repo = (canonical(name) or "").rpartition("#")[0]
    nearest = sorted(listings, key=lambda listing: listing.row.address.repo.lower() != repo)
    names = ", ".join(listing.name for listing in nearest[:NAMES_OFFERED])
    if len(listings) > NAMES_OFFERED:
        names += f" and {len(listings) - NAMES_OFFERED:,} more (see `frankie runs`)"
    return names
