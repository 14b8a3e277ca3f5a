"""Pack the ancestors of some commits for a sandbox, with their tags and nothing later.

A pack comes with its index, so a sandbox only has to copy it. Packs are kept for the next one.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from app.git.bare import BareRepository
from app.git.plumbing import size_in_report
from pipeline.hashing import digest

HISTORY_BYTES = 50 << 20  # Beyond the files themselves. Each fresh sandbox copies this much.

_COMMIT_COUNTS = (5000, 500, 50, 1)  # Tried in turn on a history that is larger.
_KEPT = 6
_IN_USE_SECONDS = 600


async def packed_history(repository: BareRepository, tips: Sequence[str]) -> Path:
    """A folder with `objects/pack`, `shallow` and `packed-refs` for the ancestors of `tips`."""
    all_tags = await repository.text("for-each-ref", "refs/tags")
    folder = repository.folder / "history" / digest(tips, all_tags)
    with suppress(FileNotFoundError):
        os.utime(folder)
        return folder
    folder.parent.mkdir(exist_ok=True)
    _evict(folder.parent)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        made = Path(scratch, "made")
        made.mkdir()
        await _pack_history(repository, tips, made)
        with suppress(OSError):  # Another run has just made the same.
            made.rename(folder)
    return folder


async def pack(
    repository: BareRepository,
    revisions: Sequence[str],
    folder: Path,
    env: Mapping[str, str] | None = None,
) -> None:
    """Write a pack of the revisions and its index into `objects/pack` of the folder."""
    # Git's temporary files go to the folder too, so a cancel leaves none in the repository.
    objects = folder.absolute() / "objects"
    (objects / "pack").mkdir(parents=True)
    (objects / "info").mkdir()
    (objects / "info/alternates").write_bytes(bytes(repository.folder.absolute() / "objects"))
    await repository.run(
        *("pack-objects", "-q", "--revs", "--delta-base-offset", "--window=0", "--compression=1"),
        str(objects / "pack/pack"),
        stdin=_lines(revisions).encode(),
        env={**(env or {}), "GIT_OBJECT_DIRECTORY": str(objects)},
    )


async def _pack_history(repository: BareRepository, tips: Sequence[str], folder: Path) -> None:
    shallow = folder.absolute() / "shallow"
    cut_view = {"GIT_SHALLOW_FILE": str(shallow)}
    await _cut_to_size(repository, tips, shallow)
    tags = await _tags(repository, tips, cut_view)
    if shallow.read_text():
        tags = await _nearest_tag_at_cut(repository, tips[0], cut_view) | tags
    await pack(repository, [*tips, *tags.values()], folder, cut_view)
    (folder / "packed-refs").write_text(_lines([f"{id} {ref}" for ref, id in tags.items()]))


async def _cut_to_size(repository: BareRepository, tips: Sequence[str], shallow: Path) -> None:
    """Write to `shallow` the commits whose parents are left out."""
    own = repository.folder / "shallow"
    cut_already = own.read_text() if own.exists() else ""
    shallow.write_text(cut_already)
    if size_in_report(await repository.text("count-objects", "-v")) <= HISTORY_BYTES:
        return
    fork = await repository.text("merge-base", "--octopus", *tips)
    trees = [f"{tip}^{{tree}}" for tip in tips]
    allowed = HISTORY_BYTES + await _size(repository, trees, {})
    for count in _COMMIT_COUNTS:
        shallow.write_text(cut_already + _lines(await _boundary(repository, tips, fork, count)))
        if await _size(repository, tips, {"GIT_SHALLOW_FILE": str(shallow)}) <= allowed:
            return


async def _boundary(
    repository: BareRepository, tips: Sequence[str], fork: str, count: int
) -> list[str]:
    """The parents just outside: all commits since the fork, and `count` up to it."""
    older = await repository.text("rev-list", "--boundary", f"--max-count={count}", fork)
    newer = await repository.text("rev-list", "--boundary", *tips, f"^{fork}")
    listed = {*older.split(), *newer.split()}
    return sorted(row[1:] for row in listed if row.startswith("-") and row[1:] not in listed)


async def _size(repository: BareRepository, tips: Sequence[str], view: Mapping[str, str]) -> int:
    return int(await repository.text("rev-list", "--objects", "--disk-usage", *tips, env=view))


async def _tags(
    repository: BareRepository, tips: Sequence[str], view: Mapping[str, str]
) -> dict[str, str]:
    merged = [f"--merged={tip}" for tip in tips]
    listing = await repository.text(
        "for-each-ref", "--format=%(refname) %(objectname)", *merged, "refs/tags", env=view
    )
    return dict(line.split(" ") for line in listing.split("\n") if line)


async def _nearest_tag_at_cut(
    repository: BareRepository, tip: str, view: Mapping[str, str]
) -> dict[str, str]:
    """The newest tag that the cut leaves out, moved to the oldest commit that it keeps.

    A version that is taken from tags then names the right release, with a smaller distance.
    """
    oldest = await repository.text("rev-list", "--first-parent", "--max-parents=0", tip, env=view)
    name = await repository.text("describe", "--tags", "--abbrev=0", oldest, ok=(0, 128))
    if not name:
        return {}
    tag = f"object {oldest}\ntype commit\ntag {name}\ntagger Frankie <frankie@localhost> 0 +0000\n"
    note = "\nThe real tag is on an older commit, which this shallow copy lacks.\n"
    return {f"refs/tags/{name}": await repository.text("mktag", stdin=(tag + note).encode())}


def _evict(cache: Path) -> None:
    with suppress(FileNotFoundError):  # Another process is doing the same.
        by_last_use = sorted((folder.stat().st_mtime, folder) for folder in cache.iterdir())
        for used_at, folder in by_last_use[:-_KEPT]:
            if used_at < time.time() - _IN_USE_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


def _lines(rows: Sequence[str]) -> str:
    return "".join(f"{row}\n" for row in rows)
