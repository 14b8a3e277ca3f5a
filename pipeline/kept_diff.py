"""A pull request's whole diff, kept in the store so that it can be read without a clone."""

from dataclasses import dataclass, replace

import msgspec

from pipeline.ports.store import Lease, RunKey, Store

LONGEST = 2_000_000  # Characters.


@dataclass(frozen=True)
class KeptDiff:
    branch: str
    base: str  # The commit at which the pull request's own changes begin.
    text: str
    is_cut: bool = False


async def keep_diff(store: Store, lease: Lease, tree: str, diff: KeptDiff) -> None:
    """Keep the diff that leads to `tree`. A long one loses its last files."""
    if len(diff.text) > LONGEST:
        end = diff.text.rfind("\ndiff --git ", 0, LONGEST) + 1
        diff = replace(diff, text=diff.text[:end], is_cut=True)
    await store.put(lease, _name(tree), msgspec.json.encode(diff))


async def read_diff(store: Store, key: RunKey, tree: str) -> KeptDiff | None:
    stored = await store.get(key, _name(tree))
    return msgspec.json.decode(stored, type=KeptDiff) if stored else None


def _name(tree: str) -> str:
    return f"diff/{tree}"
