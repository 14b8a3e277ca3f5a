"""The repository port on a bare clone. Nothing is ever checked out of it."""

import asyncio
import copy
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Self

from app.git import attributes
from app.git.bare import FRANKIE, BareRepository
from app.git.bare import Remote as Remote
from app.git.bundle import Extras, Lineage, gather_extras, write_bundle
from app.git.origin import Origin
from app.git.plumbing import (
    FILE,
    NO_ENTRY,
    BrokenOff,
    GitError,
    TreeEntry,
    TreeFiles,
    read_changes,
    split_paths,
)
from app.git.submodules import SubmoduleFetcher
from guardrails.guard import Approved
from guardrails.verdict import FileChange
from pipeline.errors import Blocked
from pipeline.facts import Candidate
from pipeline.hashing import digest
from pipeline.ports.git import CommitInfo, Staged
from pipeline.snapshot import Snapshot


class Clone:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._git = BareRepository(folder)
        self._pr: Snapshot | None = None
        self._submodules: SubmoduleFetcher | None = None
        self._merges: dict[str, tuple[str, str]] = {}  # The parents of each tree that `merge` made.
        self._extras: dict[str, Extras] = {}

    def for_pull_request(self, pr: Snapshot, origin: Origin) -> Self:
        """The same clone, whose bundles have that pull request's history and its submodules."""
        view = copy.copy(self)
        view._git = self._git.remembering()
        view._pr = pr
        view._submodules = SubmoduleFetcher(self._git, pr.default_head, origin)
        view._merges = {}
        view._extras = {}
        return view

    async def fetch(self, remote: Remote, commits: Mapping[str, str]) -> None:
        """Bring in the commits, which are given by name, and the tags. This has no time limit."""
        await self._git.fetch(remote, commits, tags=True, options=["--update-shallow"])
        self._git.memo.clear()  # More history can give two commits another merge base.

    async def push(
        self,
        remote: Remote,
        branch: str,
        candidate: Candidate,
        approved: Approved,
        author: tuple[str, str] = FRANKIE,
    ) -> str:
        if approved.tree != candidate.tree:
            raise ValueError("The guard approved another tree.")
        parents = [candidate.parent, *filter(None, [candidate.merging])]
        commit = await self._git.commit(
            approved.tree, parents, candidate.message, candidate.at, author
        )
        # This is a fast-forward, but a plain push would also undo a person's rewind.
        ref = f"refs/heads/{branch}"
        lease = f"--force-with-lease={ref}:{candidate.parent}"
        await self._git.run(
            "push", "-q", lease, "--", remote.url, f"{commit}:{ref}", env=remote.variables()
        )
        return commit

    async def files(self, tree: str) -> TreeFiles:
        return await asyncio.to_thread(TreeFiles, self.folder, await self._git.entries(tree))

    async def read(self, tree: str, paths: Sequence[str]) -> dict[str, bytes]:
        files = await self.files(tree)
        return await asyncio.to_thread(files.read_all, paths)

    async def blobs(self, tree: str) -> dict[str, str]:
        listed = await self._git.entries(tree)
        return {path: entry.id for path, entry in listed.items()}

    async def changed_paths(self, before: str, after: str) -> list[str]:
        if before == after:
            return []
        options = ("-r", "-z", "--name-only", "--no-renames")
        return split_paths(await self._git.about(("diff-tree", *options), before, after))

    async def changes(self, before: str, after: str) -> list[FileChange]:
        read = partial(asyncio.to_thread, read_changes, self.folder, before, after)
        return list(await self._git.memo.answer("changes", [before, after], read))

    async def diff(self, before: str, after: str) -> str:
        output = await self._git.about(("diff-tree", "-p", "-M"), before, after)
        return output.decode(errors="replace").strip()

    async def patch(self, before: str, after: str) -> bytes:
        options = ("-p", "--binary", "--full-index", "--no-renames")
        return await self._git.run("diff-tree", *options, before, after)

    async def apply(self, tree: str, patch: bytes, *options: str) -> str | None:
        apply = partial(self._apply, tree, patch, options)
        return await self._git.memo.answer(("apply", digest(patch), options), [tree], apply)

    async def _apply(self, tree: str, patch: bytes, options: Sequence[str]) -> str | None:
        command = ("apply", "--cached", "--whitespace=nowarn", "--allow-empty", *options)
        try:
            if not patch:
                return await self._git.tree_of(tree)
            async with self._git.index_of(tree) as index:
                await self._git.run(*command, stdin=patch, env=index)
                return await self._git.text("write-tree", env=index)
        except BrokenOff:
            raise
        except GitError:
            return None

    async def carry(self, tree: str, patch: bytes) -> str | None:
        return await self.apply(tree, patch, "--3way")

    async def stage(self, before: str, after: str) -> Staged:
        stage = partial(attributes.stage, self._git, before, after)
        return await self._git.memo.answer("stage", [before, after], stage)

    async def write(self, tree: str, files: Mapping[str, bytes]) -> str:
        listed = await self._git.entries(tree)
        written = {}
        for path, content in files.items():
            old = listed.get(path, NO_ENTRY)
            mode = old.mode if old.is_file else FILE
            written[path] = TreeEntry(mode, await self._git.write_blob(content))
        return await self._git.with_entries(tree, written)

    async def overlay(self, tree: str, source: str, paths: Sequence[str]) -> str:
        async def overlay() -> str:
            listed = await self._git.entries(source) if paths else {}
            taken = {path: listed.get(path, NO_ENTRY) for path in paths}
            return await self._git.with_entries(tree, taken)

        return await self._git.memo.answer(("overlay", *paths), [tree, source], overlay)

    async def merge_base(self, one: str, other: str) -> str:
        base = await self._git.about(("merge-base",), one, other, ok=(0, 1))
        if not base:
            raise Blocked("This branch shares no history with its base.")
        return base.decode().strip()

    async def merge(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        options = ("--write-tree", "-z", "--name-only", "--no-messages")
        output = await self._git.run("merge-tree", *options, ours, theirs, ok=(0, 1))
        tree, *conflicts = split_paths(output)
        self._merges[tree] = (ours, theirs)
        return tree, conflicts

    async def subjects(self, commit: str, count: int) -> list[str]:
        subjects = await self._git.text("log", "--no-merges", "--format=%s", f"-{count}", commit)
        return subjects.splitlines()

    async def log(self, tip: str, count: int, since: str = "") -> list[CommitInfo]:
        revisions = f"{since}..{tip}" if since else tip
        form = "--format=%H%n%P%n%ae%n%ce%n%ct%n%B"
        output = await self._git.text("log", "-z", form, f"-{count}", revisions)
        commits = []
        for record in output.split("\0")[:-1]:
            id, parents, author, committer, at, message = record.split("\n", 5)
            parent_ids = tuple(parents.split())
            commits.append(CommitInfo(id, parent_ids, author, committer, message, int(at or 0)))
        return commits

    async def left_out(self, tree: str) -> list[str]:
        extras = await self._extras_of(tree)
        return extras.notes

    async def bundle(self, tree: str, file: Path) -> None:
        found = await self._git.text("cat-file", "--batch-check", stdin=f"{tree}\n".encode())
        id, kind, *_ = found.split()
        if kind == "missing":
            raise GitError(f"The clone has no tree {tree}.")
        lineage = await self._lineage(id, is_commit=kind == "commit")
        await write_bundle(self._git, id, lineage, await self._extras_of(id), file)

    async def _lineage(self, tree: str, is_commit: bool) -> Lineage:
        """The pull request's own commits go only to a sandbox whose files hold them anyway.

        So a worker that must not see the change cannot find it in the history.
        """
        pr = self._pr
        if not pr:
            return Lineage((tree,)) if is_commit else Lineage()
        if tree in (pr.head, pr.base):
            return Lineage((tree,), {pr.base_branch: pr.base})
        if is_commit:
            return Lineage((tree,))
        if tree in self._merges:
            ours, theirs = self._merges[tree]
            return Lineage((ours, theirs), {pr.base_branch: theirs})
        fork = await self.merge_base(pr.base, pr.head)
        return Lineage((fork,), {pr.base_branch: fork})

    async def _extras_of(self, tree: str) -> Extras:
        if not self._submodules:
            return Extras()
        if tree not in self._extras:
            origin = self._submodules.origin
            self._extras[tree] = await gather_extras(self._git, tree, origin, self._submodules)
        return self._extras[tree]
