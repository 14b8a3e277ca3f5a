"""Find runs by their names and titles."""

from collections.abc import Sequence

from handlers.runs.catalog import Listing
from handlers.runs.summary import summarise
from pipeline.ports.store import RunKey


class RunSearch:
    """A title is in a run's whole record, so each is remembered until its run changes."""

    def __init__(self) -> None:
        self._titles: dict[RunKey, tuple[float, str]] = {}  # With when the run was last changed.

    async def matching(self, listings: Sequence[Listing], text: str) -> list[Listing]:
        wanted = _comparable(text)
        if not wanted:
            return list(listings)
        unread = [one for one in listings if not self._is_known(one)]
        for summary in await summarise(unread, now=0):
            listing = summary.listing
            self._titles[listing.key] = (listing.row.updated_at, _comparable(summary.title))
        return [one for one in listings if wanted in self._as_listed(one)]

    def _is_known(self, listing: Listing) -> bool:
        known = self._titles.get(listing.key)
        return known is not None and known[0] == listing.row.updated_at

    def _as_listed(self, listing: Listing) -> str:
        _, title = self._titles[listing.key]
        return f"{title} {listing.name.casefold()}"


def _comparable(text: str) -> str:
    """A page shows no backticks, and runs of spaces as one."""
    return " ".join(text.replace("`", "").casefold().split())
