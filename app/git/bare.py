"""A bare repository of Frankie's own, in which git runs without the operator's settings."""

import asyncio
import copy
import math
import os
import tempfile
import time
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from app.git.memo import Memo
from app.git.plumbing import SECONDS, GitProcess, TreeEntry, encode_path, entries, read_blobs

FRANKIE = ("Frankie", "frankie@localhost")

_ANSWERS_KEPT = 200
_LISTINGS_KEPT = 4  # One of a large tree takes tens of megabytes.

_FETCH = ("fetch", "-q", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
_NO_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}


@dataclass(frozen=True)
class Remote:
    url: str
    authorization: str = ""
    settings: tuple[tuple[str, str], ...] = ()  # Git's own, for talking to this remote.

    def variables(self) -> dict[str, str]:
        """The settings as variables, because other users can see arguments, and so a token."""
        # A transfer may take as long as it likes, so long as it does not stand still.
        settings = [("http.lowSpeedLimit", "1"), ("http.lowSpeedTime", str(SECONDS))]
        settings += self.settings
        if self.authorization:
            settings.append(("http.extraHeader", f"Authorization: {self.authorization}"))
        variables = {"GIT_CONFIG_COUNT": str(len(settings))}
        for number, (key, value) in enumerate(settings):
            variables[f"GIT_CONFIG_KEY_{number}"] = key
            variables[f"GIT_CONFIG_VALUE_{number}"] = value
        return variables


class BareRepository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._fetching = asyncio.Lock()
        self._modules: dict[str, BareRepository] = {}
        self.memo = Memo(0)  # This one outlives its folder, which may be pruned.
        self._listings = Memo(0)

    def remembering(self) -> Self:
        """The same repository, for one step's use, with git asked each question only once."""
        view = copy.copy(self)
        view.memo = Memo(_ANSWERS_KEPT)
        view._listings = Memo(_LISTINGS_KEPT)
        return view

    def module(self, name: str) -> "BareRepository":
        """The repository of a submodule, which is kept inside this one and goes when it does."""
        return self._modules.setdefault(name, BareRepository(self.folder / "modules" / name))

    async def create(self) -> None:
        """Make it, unless it is there."""
        if not (self.folder / "objects/pack").exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            await self.run("init", "-q", "--bare", "--template=")

    async def fetch(
        self,
        remote: Remote,
        commits: Mapping[str, str],
        *,
        tags: bool = False,
        options: Sequence[str] = (),
        seconds: float | None = None,
    ) -> None:
        """Bring in the commits. Their names only tell later fetches what is here already."""
        refs = {f"refs/frankie/{name}": commit for name, commit in commits.items()}
        async with self._fetching:
            await self.create()
            # A commit that a ref points at came whole. Any other may be from a broken fetch.
            here = await self.text("for-each-ref", "--format=%(objectname)", *refs)
            wanted = [f"+{commit}:{ref}" for ref, commit in refs.items() if commit not in here]
            if not wanted:
                return
            if tags:
                wanted.append("+refs/tags/*:refs/tags/*")
            command = (*_FETCH, "--no-auto-gc", "--prune", *options, "--", remote.url, *wanted)
            began = time.time()
            try:
                await self.run(*command, env=remote.variables(), seconds=seconds)
            except BaseException:
                self._remove_partial_packs(written_before=math.inf)
                raise
            # One that a crash has left. A newer one is another process's, and still growing.
            self._remove_partial_packs(written_before=began)

    def _remove_partial_packs(self, written_before: float) -> None:
        for file in self.folder.glob("objects/pack/tmp_*"):
            with suppress(FileNotFoundError):
                if file.stat().st_mtime < written_before:
                    file.unlink()

    async def entries(self, tree: str) -> Mapping[str, TreeEntry]:
        listing = partial(asyncio.to_thread, entries, self.folder, tree)
        return await self._listings.answer("entries", [tree], listing)

    async def about(
        self, command: tuple[str, ...], *objects: str, ok: tuple[int, ...] = (0,)
    ) -> bytes:
        """The output of a command that depends on nothing but these objects."""
        return await self.memo.answer(
            command, objects, partial(self.run, *command, *objects, ok=ok)
        )

    async def tree_of(self, tree: str) -> str:
        """The id of the tree itself, for one that may be named by its commit."""
        ask = partial(self.text, "rev-parse", "--verify", f"{tree}^{{tree}}")
        return await self.memo.answer("tree", [tree], ask)

    async def read_blobs(self, ids: Iterable[str]) -> dict[str, bytes]:
        return await asyncio.to_thread(read_blobs, self.folder, list(set(ids)))

    async def write_blob(self, content: bytes) -> str:
        return await self.text("hash-object", "-w", "--stdin", stdin=content)

    async def with_entries(self, tree: str, changes: Mapping[str, TreeEntry]) -> str:
        """The tree with those entries set. `NO_ENTRY` removes a path."""
        if not changes:
            return await self.tree_of(tree)
        async with self.index_of(tree) as index:
            await self.set_entries(index, changes)
            return await self.text("write-tree", env=index)

    async def set_entries(self, index: Mapping[str, str], changes: Mapping[str, TreeEntry]) -> None:
        rows = [
            b"%s %s\t%s\0" % (entry.mode, entry.id.encode(), encode_path(path))
            for path, entry in changes.items()
        ]
        await self.run("update-index", "-z", "--index-info", stdin=b"".join(rows), env=index)

    @asynccontextmanager
    async def index_of(self, tree: str | None) -> AsyncIterator[dict[str, str]]:
        """The variables under which git works on a throwaway index of the tree, or an empty one."""
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            if tree:
                await self.run("read-tree", tree, env=index)
            yield index

    async def commit(
        self, tree: str, parents: Sequence[str], message: str, at: int, author: tuple[str, str]
    ) -> str:
        """Make a commit that depends on nothing but these arguments."""
        name, email = author
        env = {}
        for role in ("AUTHOR", "COMMITTER"):
            env[f"GIT_{role}_NAME"] = name
            env[f"GIT_{role}_EMAIL"] = email
            env[f"GIT_{role}_DATE"] = f"@{at} +0000"
        options = [f"-p{parent}" for parent in parents]
        return await self.text("commit-tree", *options, tree, stdin=message.encode(), env=env)

    async def text(
        self,
        *arguments: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        ok: tuple[int, ...] = (0,),
    ) -> str:
        output = await self.run(*arguments, stdin=stdin, env=env, ok=ok)
        return output.decode(errors="replace").strip()

    async def run(
        self,
        *arguments: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        ok: tuple[int, ...] = (0,),
        seconds: float | None = SECONDS,
    ) -> bytes:
        variables = {**self._variables, **(env or {})}
        return await GitProcess(self.folder, arguments, stdin, variables, ok, seconds).run_async()

    @cached_property
    def _variables(self) -> dict[str, str]:
        """Not git's own, as the operator's hooks, signing and filters must not shape a commit."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name.startswith("GIT_SSL_")
        }
        return inherited | _NO_SETTINGS
