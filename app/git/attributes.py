"""What `.gitattributes` asks for. No filter is configured here, so git never runs one."""

import asyncio
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from app.git.bare import BareRepository
from app.git.lfs import Pointer
from app.git.plumbing import (
    BrokenOff,
    GitError,
    TreeEntry,
    changed_entries,
    decode_path,
    join_paths,
)
from pipeline.errors import Blocked
from pipeline.ports.git import Staged
from pipeline.text.documents import is_utf8

_ENCODING = "working-tree-encoding"
_CONVERSIONS = ("text", "crlf", "eol", "ident", _ENCODING)

Attributes = dict[str, str]  # A value is `set`, `unset`, or the text after the equals sign.
_Sides = tuple[TreeEntry, TreeEntry]


async def attributes_of(
    repository: BareRepository, tree: str, paths: Collection[str], names: Collection[str]
) -> dict[str, Attributes]:
    """For each path that has any of the named attributes, their values."""
    async with repository.index_of(tree) as index:
        output = await repository.run(
            "check-attr", "--cached", "-z", "--stdin", *names, stdin=join_paths(paths), env=index
        )
    return await asyncio.to_thread(_parse_attributes, output)


def _parse_attributes(output: bytes) -> dict[str, Attributes]:
    fields = output.split(b"\0")[:-1]
    found: dict[str, Attributes] = {}
    for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        if value != b"unspecified":
            attributes = found.setdefault(decode_path(path), {})
            attributes[name.decode()] = value.decode(errors="replace")
    return found


async def stage(repository: BareRepository, before: str, after: str) -> Staged:
    """`after`, with each file that differs from `before` as `git add` would store it."""
    differing = await asyncio.to_thread(changed_entries, repository.folder, before, after)
    changed = {
        path: (old, new)
        for path, (old, new) in differing.items()
        if new.is_file and new.id != old.id
    }
    governed = await attributes_of(repository, after, changed, (*_CONVERSIONS, "filter"))
    if not governed:
        return Staged(after)
    blobs = await repository.read_blobs(changed[path][1].id for path in governed)
    contents = {path: blobs[changed[path][1].id] for path in governed}

    ids = await _converted(repository, changed, governed, contents)
    refused = {}
    for path, attributes in governed.items():
        driver = attributes.get("filter", "")
        if driver == "lfs" and contents[path] and not Pointer.parse(contents[path]):
            pointer = await _known_pointer(repository, before, contents[path])
            if pointer:
                ids[path] = pointer
            else:
                refused[path] = "Git LFS"
        elif "crypt" in driver:  # Other filters only tidy a file, and git goes on without them.
            refused[path] = driver
    stored = {path: TreeEntry(changed[path][1].mode, id) for path, id in ids.items()}
    return Staged(await repository.with_entries(after, stored), refused)


async def _known_pointer(repository: BareRepository, tree: str, content: bytes) -> str | None:
    """The id of the content's pointer if the tree has it, as it does for a moved or copied file."""
    pointer = Pointer.to(content)
    id = await repository.text("hash-object", "--stdin", stdin=pointer.as_blob())
    listed = await repository.entries(tree)
    return id if any(entry.id == id for entry in listed.values()) else None


async def _converted(
    repository: BareRepository,
    changed: Mapping[str, _Sides],
    governed: Mapping[str, Attributes],
    contents: Mapping[str, bytes],
) -> dict[str, str]:
    """The id under which git stores each file.

    Git converts only what it reads from a disk. Each file is given a number for a name there, so
    that nothing of the repository's choosing is created beside Frankie's keys. The index holds its
    old content, as `text=auto` leaves alone a file that was committed with CRLF.
    """
    paths = {str(number): path for number, path in enumerate(governed)}
    old = {name: changed[path][0] for name, path in paths.items() if changed[path][0].is_file}
    with tempfile.TemporaryDirectory() as scratch:
        rules = []
        for name, path in paths.items():
            Path(scratch, name).write_bytes(contents[path])
            rules.append(f"{name} {_conversions(governed[path], contents[path])}\n")
        Path(scratch, ".gitattributes").write_text("".join(rules))
        async with repository.index_of(None) as index:
            await repository.set_entries(index, old)
            env = index | {"GIT_DIR": str(repository.folder.absolute()), "GIT_WORK_TREE": scratch}
            adding = ("-C", scratch, "update-index", "--add", "-z", "--stdin")
            try:
                await repository.run(*adding, stdin=join_paths(paths), env=env)
            except BrokenOff:
                raise
            except GitError as error:
                encoded = ", ".join(path for path in governed if _ENCODING in governed[path])
                raise Blocked(f"Git cannot store one of {encoded}: {error}") from error
            numbered = await repository.text("write-tree", env=index)
    return {paths[name]: entry.id for name, entry in (await repository.entries(numbered)).items()}


def _conversions(attributes: Attributes, content: bytes) -> str:
    """The attributes that convert this content, as a line of `.gitattributes` says them."""
    # A sandbox shows a file with an encoding as it is stored, so it is mostly converted already.
    is_converted = b"\0" not in content and is_utf8(content)
    words = []
    for name, value in attributes.items():
        if name == "filter" or (name == _ENCODING and is_converted):
            continue
        spellings = {"set": name, "unset": f"-{name}"}
        words.append(spellings.get(value, f"{name}={value}"))
    return " ".join(words)
