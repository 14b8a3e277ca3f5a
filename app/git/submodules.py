"""Fetch a tree's submodules, each from the address that the default branch gives for its path."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from app.git.bare import BareRepository
from app.git.origin import NotFetched, Origin
from app.git.plumbing import GITLINK, SECONDS, BrokenOff, GitError, TreeEntry, decode_path
from pipeline.hashing import digest

MOST_SUBMODULES = 50


@dataclass(frozen=True)
class Submodule:
    path: str
    commit: str
    repository: BareRepository


@dataclass
class SubmoduleFetcher:
    """For one step, in which what could not be fetched is not tried again."""

    parent: BareRepository
    default_head: str
    origin: Origin
    _failures: dict[tuple[str, str], str] = field(default_factory=dict)

    async def fetch(self, listed: Mapping[str, TreeEntry]) -> tuple[list[Submodule], list[str]]:
        """The submodules among a tree's entries, outer ones first, and a note on each left out."""
        found: list[Submodule] = []
        notes: list[str] = []
        top = Submodule("", self.default_head, self.parent)
        await self._fetch_level(listed, top, self.origin.url, found, notes)
        return found, notes

    async def _fetch_level(
        self,
        listed: Mapping[str, TreeEntry],
        trusted: Submodule,
        trusted_url: str,
        found: list[Submodule],
        notes: list[str],
    ) -> None:
        pinned = {path: entry.id for path, entry in listed.items() if entry.mode == GITLINK}
        if not pinned:
            return
        addresses = await _addresses(trusted)
        trusted_entries = await trusted.repository.entries(trusted.commit)
        for name, commit in pinned.items():
            path = posixpath.join(trusted.path, name)
            if len(found) + len(notes) >= MOST_SUBMODULES:
                notes.append(
                    f"The submodules from {path} on are empty: the limit is {MOST_SUBMODULES}."
                )
                return
            try:
                url = _absolute(addresses.get(name, ""), trusted_url)
                submodule = Submodule(path, commit, await self._fetch_one(path, url, commit))
            except NotFetched as reason:
                notes.append(f"The submodule {path} is empty: {reason}.")
                continue
            found.append(submodule)
            # A pull request could move it to a commit that names any address for an inner one.
            as_trusted = trusted_entries.get(name, listed[name])
            try:
                await self._fetch_one(path, url, as_trusted.id)
            except NotFetched:
                continue
            inner = await submodule.repository.entries(commit)
            inner_trusted = Submodule(path, as_trusted.id, submodule.repository)
            await self._fetch_level(inner, inner_trusted, url, found, notes)

    async def _fetch_one(self, path: str, url: str, commit: str) -> BareRepository:
        if (url, commit) in self._failures:
            raise NotFetched(self._failures[url, commit])
        remote = await self.origin.submodule(path, url)
        # What a token fetched is kept apart, as the right to it can be lost again.
        name = digest(remote.url, bool(remote.authorization))
        repository = self.parent.module(name)
        try:
            await repository.fetch(remote, {commit: commit}, options=["--depth=1"], seconds=SECONDS)
        except BrokenOff as error:
            self._failures[url, commit] = str(error)
        except GitError:
            self._failures[url, commit] = f"its commit {commit[:7]} cannot be fetched from there"
        else:
            return repository
        raise NotFetched(self._failures[url, commit])


async def _addresses(trusted: Submodule) -> dict[str, str]:
    """The address of each path in the commit's `.gitmodules`."""
    settings = await trusted.repository.run(
        *("config", "--no-includes", "-z", "--list", f"--blob={trusted.commit}:.gitmodules"),
        ok=(0, 128),
    )
    values = {}
    for setting in settings.split(b"\0"):
        key, _, value = decode_path(setting).partition("\n")
        values[key] = value
    names = [key.removesuffix(".path") for key in values if key.endswith(".path")]
    return {values[f"{name}.path"]: values.get(f"{name}.url", "") for name in names}


def _absolute(url: str, parent_url: str) -> str:
    if not url:
        raise NotFetched("the default branch gives no address for it")
    if not url.startswith(("./", "../")):
        return url
    parent = urlsplit(parent_url)
    return parent._replace(path=posixpath.normpath(f"{parent.path}/{url}")).geturl()
