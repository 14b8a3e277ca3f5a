"""Commit through the Git Data API, as GitHub signs only the commits that it makes itself."""

import asyncio
import base64
from contextlib import suppress
from pathlib import Path
from typing import Any

from app.git.plumbing import GITLINK, entries, read_blobs
from app.github import queries
from app.github.api import RepoApi, RequestRefused
from app.github.graphql import mutate
from guardrails.guard import Approved
from pipeline.errors import Blocked, Unavailable
from pipeline.facts import Candidate

INLINE_BYTES = 200_000


async def push_signed(
    api: RepoApi, repo: str, clone: Path, branch: str, candidate: Candidate, approved: Approved
) -> str:
    """Have GitHub make and push the commit, and return it. `repo` is the id in GraphQL."""
    parents = [candidate.parent]
    if candidate.merging:
        parents.append(candidate.merging)
    if await _make_tree(api, clone, parents, approved.tree) != approved.tree:
        raise Blocked(
            "GitHub made another tree than the one that I verified, so I have pushed nothing."
        )
    # Naming an author or a committer would leave the commit unsigned.
    made = await api.post(
        "git/commits", {"message": candidate.message, "tree": approved.tree, "parents": parents}
    )
    if not made["verification"]["verified"]:
        reason = made["verification"]["reason"]
        raise Blocked(f"This branch needs signed commits, and GitHub did not sign: {reason}.")
    await _move(api, repo, f"heads/{branch}", candidate.parent, made["sha"])
    return str(made["sha"])


async def _make_tree(api: RepoApi, clone: Path, parents: list[str], tree: str) -> str:
    """Build `tree` on GitHub from its first parent's, and return the id that it gets there."""
    after, before, *merged = [
        await asyncio.to_thread(entries, clone, one) for one in (tree, *parents)
    ]
    changed = {path: entry for path, entry in after.items() if before.get(path) != entry}
    on_github: set[str] = set()
    for side in (before, *merged):
        on_github.update(id for _, id in side.values())
    new = [id for mode, id in changed.values() if mode != GITLINK and id not in on_github]
    blobs = await asyncio.to_thread(read_blobs, clone, new)
    rows = [_row(path, mode, sha=None) for path, (mode, _) in before.items() if path not in after]
    for path, (mode, id) in changed.items():
        content = await _content(api, blobs[id]) if id in blobs else {"sha": id}
        rows.append(_row(path, mode, **content))
    if not rows:
        return tree
    parent = await api.get(f"git/commits/{parents[0]}")
    made = await api.post("git/trees", {"base_tree": parent["tree"]["sha"], "tree": rows})
    return str(made["sha"])


def _row(path: str, mode: bytes, **content: Any) -> dict[str, Any]:
    return {
        "path": path,
        "mode": mode.decode(),
        "type": "commit" if mode == GITLINK else "blob",
        **content,
    }


async def _content(api: RepoApi, blob: bytes) -> dict[str, str]:
    """A blob as a tree's row gives it. Text goes inline, to save on GitHub's 80 writes a minute."""
    if 0 < len(blob) <= INLINE_BYTES and b"\0" not in blob:
        with suppress(UnicodeDecodeError):
            return {"content": blob.decode()}
    made = await api.post(
        "git/blobs", {"content": base64.b64encode(blob).decode(), "encoding": "base64"}
    )
    return {"sha": made["sha"]}


async def _move(api: RepoApi, repo: str, ref: str, parent: str, commit: str) -> None:
    """Move a branch by compare and swap. REST's fast-forward would undo a person's rewind."""
    try:
        await mutate(
            api, queries.MOVE_BRANCH, repo=repo, ref=f"refs/{ref}", before=parent, after=commit
        )
    except RequestRefused as error:  # The wording of a lost race is not documented.
        if (await api.get("git/ref/{ref}", ref=ref))["object"]["sha"] != parent:
            raise Unavailable("the branch moved") from error
        raise
