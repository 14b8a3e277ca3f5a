"""Undo what a package manager changed in a lockfile only because of where and how it ran.

Another version of the manager rewrites entries that did not change. Behind the operator's mirror
it writes the mirror's addresses, which the repository's other users cannot reach. All that is put
back is learned from the old lockfile, so no registry is known by name.
"""

import json
import re
from collections import Counter
from collections.abc import Collection
from urllib.parse import unquote

from pipeline.environment.lockfiles import Lockfile

_UV_FILE = re.compile(r'\{ url = "(?P<url>[^"]*/(?P<name>[^"/]+))"[^{}\n]*\}')
_UV_WHEELS = re.compile(r"^wheels = \[\n(?: .*\n)+\]$", re.MULTILINE)
_UV_PYTHON = re.compile(r"^requires-python = .*", re.MULTILINE)
_UV_INDEX = re.compile(r'(?<=registry = ")[^"]+')

# A tarball's address is a registry's, and then a path that is the same in every registry.
_TARBALL = re.compile(
    r"(?P<registry>https?://[^\s\"]+?/)"
    r"(?P<path>(?P<scope>@[^/\s\"]+/)?[^/\s\"@]+/-/[^\s\"]+?\.tgz)"
)
_NO_ADDRESS = "\0"

# How each format says that a tarball is in the user's own registry. Bun's is an empty string.
_OPTIONAL_ADDRESSES = re.compile(
    r'^ *"resolved": "\0",\n'  # npm
    r'|,\n *"resolved": "\0"$'
    r'|^ *resolved "\0[^"]*"\n'  # Yarn 1
    r"|, tarball: \0"  # pnpm
    r"|\0",
    re.MULTILINE,
)
_YARN_ARCHIVE = re.compile(r'::__archiveUrl=(?P<url>[^"&\s]+)')

# Where a package is needed. These change with the manifest, even if the package does not.
_NPM_PLACEMENT = ("dev", "optional", "devOptional", "extraneous")


class MirrorLeak(Exception):
    """The lockfile cannot be written without an address of the operator's mirror."""


def cleaned(lockfile: Lockfile, old: bytes, new: bytes, mirrors: Collection[str]) -> bytes:
    """`new` with the needless changes undone. `mirrors` are origins, such as `https://host`."""
    if new != old and lockfile.name != "bun.lockb":
        new = _cleaned_text(lockfile.manager, _text(old), _text(new), mirrors).encode()
        if b"\r\n" in old:
            new = new.replace(b"\n", b"\r\n")
    for mirror in mirrors:
        if mirror.encode() in new and mirror.encode() not in old:
            raise MirrorLeak
    return new


def _text(content: bytes) -> str:
    return content.decode(errors="replace").replace("\r\n", "\n")


def _cleaned_text(manager: str, old: str, new: str, mirrors: Collection[str]) -> str:
    if manager == "poetry":  # It records only the sources that the manifest names.
        return new
    if manager == "uv":
        return _with_old_wheel_lists(old, _with_old_uv_files(old, new, mirrors))
    if mirrors:
        new = _with_old_registries(old, new, mirrors)
    if manager == "npm":
        return _with_old_npm_entries(old, new)
    return new


def _with_old_uv_files(old: str, new: str, mirrors: Collection[str]) -> str:
    """Keep the old line of each file that stays, and move new files to the same host as those."""
    old_files = {file["name"]: file for file in _UV_FILE.finditer(old)}
    moves = Counter[tuple[str, str]]()
    for file in _UV_FILE.finditer(new):
        known = old_files.get(file["name"])
        if known and known["url"] != file["url"]:
            moves[_differing_prefixes(file["url"], known["url"])] += 1

    def restore_file(file: re.Match[str]) -> str:
        if file["name"] in old_files:
            return old_files[file["name"]][0]
        for (there, here), _ in moves.most_common(1):
            if file["url"].startswith(there):
                return file[0].replace(there, here, 1)
        return file[0]

    indexes = Counter(_UV_INDEX.findall(old))

    def restore_index(index: re.Match[str]) -> str:
        if index[0] in indexes or not indexes or not _is_at(index[0], mirrors):
            return index[0]
        return str(indexes.most_common(1)[0][0])

    return _UV_INDEX.sub(restore_index, _UV_FILE.sub(restore_file, new))


def _with_old_wheel_lists(old: str, new: str) -> str:
    """Put back wheels that were only pruned, as versions of uv differ in which they keep."""
    if _UV_PYTHON.findall(old) != _UV_PYTHON.findall(new):
        return new
    list_of_wheel = {}
    for wheels in _UV_WHEELS.findall(old):
        for line in wheels.splitlines()[1:-1]:
            list_of_wheel[line] = wheels

    def restore(wheels: re.Match[str]) -> str:
        old_lists = {list_of_wheel.get(line, "") for line in wheels[0].splitlines()[1:-1]}
        if len(old_lists) > 1:
            return wheels[0]
        return old_lists.pop() or wheels[0]

    return _UV_WHEELS.sub(restore, new)


def _differing_prefixes(one: str, other: str) -> tuple[str, str]:
    """The two addresses without the path segments in which they both end."""
    one_parts = one.split("/")
    other_parts = other.split("/")
    while one_parts and other_parts and one_parts[-1] == other_parts[-1]:
        one_parts.pop()
        other_parts.pop()
    return "/".join(one_parts) + "/", "/".join(other_parts) + "/"


def _with_old_registries(old: str, new: str, mirrors: Collection[str]) -> str:
    """Give each tarball at a mirror the registry that the old lockfile has for its kind."""
    exact = {}
    by_scope: dict[str | None, Counter[str]] = {}
    for tarball in _TARBALL.finditer(old):
        exact[tarball["path"]] = tarball[0]
        by_scope.setdefault(tarball["scope"], Counter())[tarball["registry"]] += 1

    def restore(tarball: re.Match[str]) -> str:
        if not _is_at(tarball[0], mirrors):
            return tarball[0]
        if tarball["path"] in exact:
            return exact[tarball["path"]]
        registries = by_scope.get(tarball["scope"]) or by_scope.get(None)
        if not registries:
            return _NO_ADDRESS
        if tarball["registry"] in registries:
            return tarball[0]
        return registries.most_common(1)[0][0] + tarball["path"]

    def drop_archive(archive: re.Match[str]) -> str:
        is_new_mirror = _is_at(unquote(archive["url"]), mirrors) and archive[0] not in old
        return "" if is_new_mirror else archive[0]

    restored = _OPTIONAL_ADDRESSES.sub("", _TARBALL.sub(restore, new))
    return _YARN_ARCHIVE.sub(drop_archive, restored)


def _with_old_npm_entries(old: str, new: str) -> str:
    """Keep the old entry of each installed package that stays. Versions of npm differ in detail."""
    try:
        old_lock = json.loads(old)
        new_lock = json.loads(new)
        old_entries = old_lock["packages"]
        entries = new_lock["packages"]
    except (ValueError, KeyError, TypeError):  # The first format has no such entries.
        return new

    for path, entry in entries.items():
        known = old_entries.get(path)
        if known and "node_modules/" in path and _identity(known) == _identity(entry):
            entries[path] = known
    if "name" in old_lock and "name" not in entries.get("", {}):
        new_lock["name"] = old_lock["name"]  # Without one, npm takes the name of the folder.
    if new_lock == old_lock:
        return old
    indent = re.search(r"\n([ \t]+)", new)
    return json.dumps(new_lock, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"


def _identity(entry: dict[str, object]) -> list[object]:
    keys = ("name", "version", "integrity", "link", *_NPM_PLACEMENT)
    identity = [entry.get(key) for key in keys]
    if "integrity" not in entry:  # Such as a commit in git, which only its address names.
        identity.append(entry.get("resolved"))
    return identity


def _is_at(url: str, origins: Collection[str]) -> bool:
    return any(f"{url}/".startswith(f"{origin}/") for origin in origins)
