"""Copy a person's files into a clone of Frankie's, and a change back. Their own `.git` is never written to."""

import os
import tempfile
from pathlib import Path

from app.git.clone import Clone
from app.git.plumbing import GitError, git
from pipeline.errors import UserError

# A sandbox's copy is cut from a pack as it is, while loose objects would be compressed again for each.
_INTO_ONE_PACK = ("-c", "core.bigFileThreshold=1", "-c", "core.compression=1")


def repository_root(folder: Path) -> Path:
    try:
        return Path(os.fsdecode(git(folder, "rev-parse", "--show-toplevel").removesuffix(b"\n")))
    except GitError as error:
        raise UserError(
            f"{folder} is not in a git repository. Name one with --repo, or run `git init`."
        ) from error


def copy_name(repo_id: int) -> str:
    return f"{repo_id:08x}.git"


class WorkingCopy(Clone):
    def __init__(self, folder: Path, root: Path, home: Path) -> None:
        super().__init__(folder)
        self.root, self._home = root, home.resolve()

    async def snapshot(self) -> str:
        """The tree of the files as they are now, committed or not, without those that git ignores."""
        await self._prepare()
        listed = git(
            self.root, "-c", "core.fsmonitor=false", "ls-files", "-coz", "--exclude-standard"
        ).split(b"\0")
        files = [path for path in listed if self._is_copied(self.root / os.fsdecode(path))]
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index"}
            try:
                adding = (*_INTO_ONE_PACK, "update-index", "--add", "-z", "--stdin")
                await self._in_place(*adding, stdin=b"\0".join(files), env=env)
            except GitError as error:
                raise UserError(f"The files in {self.root} cannot be copied: {error}") from error
            return await self._text("write-tree", env=env)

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

    def _is_copied(self, file: Path) -> bool:
        """Frankie's home holds its keys, and may lie inside the repository."""
        return (file.is_file() or file.is_symlink()) and not file.is_relative_to(self._home)

    async def _prepare(self) -> None:
        if not (attributes := self.folder / "info/attributes").exists():
            attributes.parent.mkdir(parents=True, exist_ok=True)
            await self._git("init", "-q", "--bare", "--template=")
            attributes.write_text(
                "* -text -eol -filter -ident -working-tree-encoding\n"
            )  # Bytes stay as they are.

    async def _in_place(
        self, *arguments: str, stdin: bytes, env: dict[str, str] | None = None
    ) -> None:
        places = {"GIT_DIR": str(self.folder), "GIT_WORK_TREE": str(self.root)}
        await self._git("-C", str(self.root), *arguments, stdin=stdin, env=places | (env or {}))
