"""What a run has changed: its pushed diff, the patch that it kept, and the examiner's tests."""

from dataclasses import dataclass

import msgspec

from handlers.runs.catalog import Listing
from pipeline.kept_diff import KeptDiff, read_diff
from pipeline.run import Run


@dataclass(frozen=True)
class KeptPatch:
    """A change that has not been pushed."""

    content: bytes
    parent: str
    merging: str  # A commit to merge into `parent` before the patch applies.

    @property
    def applies_to(self) -> str:
        return f"{self.parent} with {self.merging} merged in" if self.merging else self.parent


async def pushed_diff(listing: Listing, run: Run) -> KeptDiff | None:
    """None until Frankie has pushed or reviewed the head, and after old runs are pruned."""
    if not run.head.tree:
        return None
    return await read_diff(listing.store, listing.key, run.head.tree)


async def kept_patch(listing: Listing, run: Run) -> KeptPatch | None:
    candidate = run.work.candidate
    if not candidate:
        return None
    content = await listing.store.get(listing.key, candidate.patch)
    return KeptPatch(content, candidate.parent, candidate.merging) if content else None


async def examiner_files(listing: Listing, run: Run) -> dict[str, str]:
    """The text of each of the examiner's test files, by its path."""
    exam = run.examination.exam
    if not exam or not exam.files:
        return {}
    stored = await listing.store.get(listing.key, exam.files)
    return msgspec.json.decode(stored or b"{}", type=dict[str, str])
