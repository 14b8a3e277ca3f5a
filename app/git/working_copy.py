"""Copy a person's files into a clone of Frankie's, and a change back.

Their own `.git` is never written to.
"""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from app.git.bare import Remote
from app.git.bundle import Lineage
from app.git.clone import Clone
from app.git.plumbing import GitError
from app.git.working_tree import files_known_to_git, head_commit, stored_bytes
from app.git.working_tree import repository_root as repository_root
from pipeline.errors import UserError

WHOLE_HISTORY_BYTES = 200 << 20  # Copying more would keep the person waiting.
RECENT_COMMITS = 50

# A sandbox's copy is cut from a pack as it is. Loose objects would be compressed again for each.
_INTO_ONE_PACK = ("-c", "core.bigFileThreshold=1", "-c", "core.compression=1")
_BYTES_AS_THEY_ARE = "* -text -eol -filter -ident -working-tree-encoding\n"


def copy_name(repo_id: int) -> str:
    return f"{repo_id:08x}.git"


class WorkingCopy(Clone):
    def __init__(self, folder: Path, root: Path, home: Path) -> None:
        super().__init__(folder)
        self.root = root
        self._home = home.resolve()

    async def snapshot(self) -> str:
        """The tree of the files as they are now, committed or not, but for those git ignores."""
        await self._prepare()
        await self._fetch_history()
        paths = await asyncio.to_thread(self._paths_to_copy)
        adding = (*_INTO_ONE_PACK, "update-index", "--add", "-z", "--stdin")
        async with self._git.index_of(None) as index:
            try:
                await self._in_place(*adding, stdin=b"\0".join(paths), env=index)
            except GitError as error:
                raise UserError(f"The files in {self.root} cannot be copied: {error}") from error
            return await self._git.text("write-tree", env=index)

    async def copy_back(self, patch: bytes) -> str:
        """Apply all of the patch, around edits made meanwhile; or none of it, and say why."""
        try:
            await self._in_place("apply", "--whitespace=nowarn", stdin=patch)
        except GitError as error:
            try:  # It may have been applied already, by hand or just before a crash.
                await self._in_place("apply", "--check", "--reverse", stdin=patch)
            except GitError:
                return str(error)
        return ""

    async def _fetch_history(self) -> None:
        """Bring in the person's commits, if they have any. The work can go on without them."""
        head = await asyncio.to_thread(head_commit, self.root)
        if not head:
            return
        remote = Remote(str(self.root))
        with suppress(GitError):
            if await asyncio.to_thread(stored_bytes, self.root) <= WHOLE_HISTORY_BYTES:
                await self.fetch(remote, {"head": head})
            else:
                await self._git.fetch(remote, {"head": head}, options=[f"--depth={RECENT_COMMITS}"])

    async def _lineage(self, tree: str, is_commit: bool) -> Lineage:
        head = await self._git.text("for-each-ref", "--format=%(objectname)", "refs/frankie/head")
        return Lineage((head,)) if head else Lineage()

    def _paths_to_copy(self) -> list[bytes]:
        paths = []
        for path in files_known_to_git(self.root):
            file = self.root / path
            # Frankie's home holds its keys, and may lie inside the repository.
            if (file.is_file() or file.is_symlink()) and not file.is_relative_to(self._home):
                paths.append(os.fsencode(path))
        return paths

    async def _prepare(self) -> None:
        attributes = self.folder / "info/attributes"
        if not attributes.exists():
            await self._git.create()
            attributes.parent.mkdir(exist_ok=True)
            attributes.write_text(_BYTES_AS_THEY_ARE)

    async def _in_place(
        self, *arguments: str, stdin: bytes, env: Mapping[str, str] | None = None
    ) -> None:
        """Run git on the person's files, with this clone as its repository."""
        places = {"GIT_DIR": str(self.folder), "GIT_WORK_TREE": str(self.root)}
        variables = {**places, **(env or {})}
        await self._git.run("-C", str(self.root), *arguments, stdin=stdin, env=variables)
