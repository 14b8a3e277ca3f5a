"""What a sandbox is made from: a tar of git directories, with no file checked out yet.

It holds `.git` and each submodule's `PATH/.git`, ready for use. `.git/checkout.json` says what the
executor must check out. The executor's side is `app/sandbox/executor/checkout.py`.
"""

import asyncio
import io
import json
import os
import tarfile
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from app.git.attributes import attributes_of
from app.git.bare import FRANKIE, BareRepository
from app.git.history import pack, packed_history
from app.git.lfs import Pointer, read_pointers
from app.git.origin import NotFetched, Origin
from app.git.plumbing import TreeEntry, encode_path
from app.git.submodules import Submodule, SubmoduleFetcher

LFS_BYTES = 200 << 20  # GitHub charges for each download, and each fresh sandbox copies them.

_BRANCH = "refs/heads/work"
_CONFIG = b"[core]\nrepositoryformatversion = 0\nbare = false\n[gc]\nauto = 0\n"


@dataclass(frozen=True)
class Lineage:
    """The history that a sandbox is given."""

    parents: tuple[str, ...] = ()  # Of the commit that is made for a bare tree.
    branches: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Extras:
    """What a checkout has beyond the tree's own blobs."""

    crlf: list[str] = field(default_factory=list)  # The paths with `eol=crlf`.
    large: dict[str, Pointer] = field(default_factory=dict)
    submodules: list[Submodule] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # On what could not be had.


async def gather_extras(
    repository: BareRepository, tree: str, origin: Origin, submodules: SubmoduleFetcher
) -> Extras:
    """Find what a checkout of the tree needs, and fetch what is not here yet."""
    listed = await repository.entries(tree)
    extras = Extras()
    extras.submodules, extras.notes = await submodules.fetch(listed)

    rule_files = [entry.id for path, entry in listed.items() if path.endswith(".gitattributes")]
    rules = b"".join((await repository.read_blobs(rule_files)).values())
    if b"eol=crlf" not in rules and b"filter=lfs" not in rules:
        return extras
    files = [path for path, entry in listed.items() if entry.is_file]
    in_lfs = {}
    for path, found in (
        await attributes_of(repository, tree, files, ("text", "eol", "filter"))
    ).items():
        if found.get("filter") == "lfs":
            in_lfs[path] = listed[path]
        elif found.get("eol") == "crlf" and found.get("text") != "unset":
            extras.crlf.append(path)
    await _add_large_files(repository, in_lfs, origin, extras)
    return extras


async def _add_large_files(
    repository: BareRepository, in_lfs: Mapping[str, TreeEntry], origin: Origin, extras: Extras
) -> None:
    by_id = await read_pointers(repository, {entry.id for entry in in_lfs.values()})
    pointers = {path: by_id[entry.id] for path, entry in in_lfs.items() if entry.id in by_id}
    wanted = {}
    total = 0
    for path, pointer in sorted(pointers.items(), key=lambda pair: pair[1].size):
        total += pointer.size
        if total <= LFS_BYTES:
            wanted[path] = pointer

    def is_here(pointer: Pointer) -> bool:
        return (repository.folder / pointer.place).exists()

    cause = "their content was not found"
    if len(wanted) < len(pointers):
        cause = f"the limit is {LFS_BYTES >> 20} MB in all"
    missing = sorted(pointer for pointer in set(wanted.values()) if not is_here(pointer))
    try:
        if missing:
            await origin.download(missing, repository.folder)
    except NotFetched as reason:
        cause = str(reason)
    extras.large = {path: pointer for path, pointer in wanted.items() if is_here(pointer)}
    left_out = sorted(pointers.keys() - extras.large.keys())
    if left_out:
        more = f" and {len(left_out) - 3} more" if len(left_out) > 3 else ""
        extras.notes.append(
            f"Only LFS pointers stand for {', '.join(left_out[:3])}{more}: {cause}."
        )


async def write_bundle(
    repository: BareRepository, tree: str, lineage: Lineage, extras: Extras, file: Path
) -> None:
    """`tree` is a commit if it is among the lineage's parents, and otherwise gets one."""
    members: dict[str, bytes | Path] = {}
    with tempfile.TemporaryDirectory(dir=repository.folder) as scratch:
        tips = list(dict.fromkeys([*lineage.parents, *lineage.branches.values()]))
        history = await packed_history(repository, tips) if tips else None
        head = tree
        if tree not in lineage.parents:
            head = await _commit_on_top(repository, tree, lineage.parents, history, Path(scratch))
        members |= _git_directory(".git", head, lineage.branches, history)
        members |= _packs(".git", Path(scratch))
        for submodule in extras.submodules:
            history = await packed_history(submodule.repository, [submodule.commit])
            members |= _git_directory(
                f"{_on_disk(submodule.path)}/.git", submodule.commit, {}, history
            )
        for pointer in extras.large.values():
            members[f".git/{pointer.place}"] = repository.folder / pointer.place
        members[".git/checkout.json"] = _instructions(head, extras)
        await asyncio.to_thread(_write_tar, members, file)


async def _commit_on_top(
    repository: BareRepository,
    tree: str,
    parents: tuple[str, ...],
    history: Path | None,
    folder: Path,
) -> str:
    """Commit the tree, and pack into the folder what the history lacks of it."""
    at = 0
    if parents:  # Some versions hold the commit's date.
        at = int(await repository.about(("show", "-s", "--format=%ct"), parents[0]))
    commit = await repository.commit(tree, parents, "The work as it stands\n", at, FRANKIE)
    view = {"GIT_SHALLOW_FILE": str(history.absolute() / "shallow")} if history else {}
    await pack(repository, [commit, *(f"^{parent}" for parent in parents)], folder, view)
    return commit


def _git_directory(
    name: str, head: str, branches: Mapping[str, str], history: Path | None
) -> dict[str, bytes | Path]:
    members: dict[str, bytes | Path] = {
        f"{name}/config": _CONFIG,
        f"{name}/HEAD": f"ref: {_BRANCH}\n".encode(),
        f"{name}/{_BRANCH}": f"{head}\n".encode(),
    }
    for branch, commit in branches.items():
        members[f"{name}/refs/remotes/origin/{branch}"] = f"{commit}\n".encode()
        if not f"refs/heads/{branch}/".startswith(f"{_BRANCH}/"):
            members[f"{name}/refs/heads/{branch}"] = f"{commit}\n".encode()
    if history:
        members |= _packs(name, history)
        for list_file in (history / "packed-refs", history / "shallow"):
            if list_file.stat().st_size:  # Even an empty `shallow` makes a repository shallow.
                members[f"{name}/{list_file.name}"] = list_file
    return members


def _packs(name: str, folder: Path) -> dict[str, bytes | Path]:
    return {f"{name}/objects/pack/{file.name}": file for file in folder.glob("objects/pack/pack-*")}


def _instructions(head: str, extras: Extras) -> bytes:
    instructions = {
        "head": head,
        "submodules": [_on_disk(submodule.path) for submodule in extras.submodules],
        "crlf": [_on_disk(path) for path in extras.crlf],
        "large": {_on_disk(path): pointer.place for path, pointer in extras.large.items()},
    }
    return json.dumps(instructions).encode()


def _on_disk(path: str) -> str:
    return os.fsdecode(encode_path(path))


def _write_tar(members: Mapping[str, bytes | Path], file: Path) -> None:
    with tarfile.TarFile(file, "w", format=tarfile.GNU_FORMAT, copybufsize=1 << 20) as tar:
        for name, content in members.items():
            with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as stream:
                member = tarfile.TarInfo(name)
                member.size = stream.seek(0, os.SEEK_END)
                stream.seek(0)
                tar.addfile(member, stream)
