"""The worker's bare clone of one repository."""

import asyncio
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from app.git.plumbing import BrokenOff, GitError, TreeFiles, entries, git, read_changes
from guardrails.guard import Approved
from guardrails.verdict import FileChange
from pipeline.errors import Blocked
from pipeline.facts import Candidate

FRANKIE = ("Frankie", "frankie@localhost")


@dataclass(frozen=True)
class Remote:
    url: str
    authorization: str = ""


class Clone:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._fetching = asyncio.Lock()

    async def fetch(self, remote: Remote, commits: Mapping[str, str]) -> None:
        """`commits` are by name. The names only tell later fetches what is here already."""
        async with self._fetching:
            if not (self.folder / "refs").exists():
                self.folder.mkdir(parents=True, exist_ok=True)
                await self._git("init", "-q", "--bare", "--template=")
            # A commit that a ref points at came whole; one that is merely present may be from a broken fetch.
            here = (
                await self._text("for-each-ref", "--format=%(objectname)", *map(_ref, commits))
            ).split()
            if wanted := [
                f"+{commit}:{_ref(name)}" for name, commit in commits.items() if commit not in here
            ]:
                options = (
                    "-q",
                    "--no-tags",
                    "--no-recurse-submodules",
                    "--no-write-fetch-head",
                    "--no-auto-gc",
                )
                await self._git(
                    "fetch", *options, "--", remote.url, *wanted, env=_authorized(remote)
                )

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
        commit = await self._commit(approved.tree, parents, candidate.message, candidate.at, author)
        # The commit descends from the parent, so this is a fast-forward. A plain push would undo a person's rewind.
        lease = f"--force-with-lease=refs/heads/{branch}:{candidate.parent}"
        await self._git(
            "push",
            "-q",
            lease,
            "--",
            remote.url,
            f"{commit}:refs/heads/{branch}",
            env=_authorized(remote),
        )
        return commit

    async def files(self, tree: str) -> Mapping[str, bytes]:
        return await asyncio.to_thread(TreeFiles, self.folder, tree)

    async def blobs(self, tree: str) -> dict[str, str]:
        return {
            path: id
            for path, (_, id) in (await asyncio.to_thread(entries, self.folder, tree)).items()
        }

    async def changed_paths(self, before: str, after: str) -> list[str]:
        names = await self._git(
            "diff-tree", "-r", "-z", "--name-only", "--no-renames", before, after
        )
        return [os.fsdecode(name) for name in names.split(b"\0") if name]

    async def changes(self, before: str, after: str) -> list[FileChange]:
        return await asyncio.to_thread(read_changes, self.folder, before, after)

    async def diff(self, before: str, after: str) -> str:
        return await self._text("diff-tree", "-p", "-M", before, after)

    async def patch(self, before: str, after: str) -> bytes:
        return await self._git(
            "diff-tree", "-p", "--binary", "--full-index", "--no-renames", before, after
        )

    async def apply(self, tree: str, patch: bytes, *how: str) -> str | None:
        try:
            return await self._edit(
                tree, ("apply", "--cached", "--whitespace=nowarn", "--allow-empty", *how), patch
            )
        except BrokenOff:
            raise
        except GitError:
            return None

    async def carry(self, tree: str, patch: bytes) -> str | None:
        return await self.apply(tree, patch, "--3way")

    async def write(self, tree: str, files: Mapping[str, bytes]) -> str:
        present = await asyncio.to_thread(entries, self.folder, tree)
        ids = {
            path: await self._text("hash-object", "-w", "--stdin", stdin=files[path])
            for path in files
        }
        modes = {path: present[path][0] if path in present else b"100644" for path in files}
        return await self._set(tree, {path: (modes[path], id) for path, id in ids.items()})

    async def overlay(self, tree: str, source: str, paths: Sequence[str]) -> str:
        present = await asyncio.to_thread(entries, self.folder, source)
        return await self._set(tree, {path: present.get(path, (b"0", "0" * 40)) for path in paths})

    async def _set(self, tree: str, rows: Mapping[str, tuple[bytes, str]]) -> str:
        listing = b"".join(
            b"%s %s\t%s\0" % (mode, id.encode(), os.fsencode(path))
            for path, (mode, id) in rows.items()
        )
        return await self._edit(tree, ("update-index", "-z", "--index-info"), listing)

    async def merge_base(self, one: str, other: str) -> str:
        if not (base := await self._text("merge-base", one, other, ok=(0, 1))):
            raise Blocked("This branch shares no history with its base.")
        return base

    async def merge(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        options = ("--write-tree", "-z", "--name-only", "--no-messages")
        tree, *conflicts = (await self._git("merge-tree", *options, ours, theirs, ok=(0, 1))).split(
            b"\0"
        )
        return tree.decode(), [os.fsdecode(path) for path in conflicts if path]

    async def _commit(
        self, tree: str, parents: Sequence[str], message: str, at: int, author: tuple[str, str]
    ) -> str:
        fields = {"NAME": author[0], "EMAIL": author[1], "DATE": f"@{at} +0000"}
        env = {
            f"GIT_{role}_{name}": value
            for role in ("AUTHOR", "COMMITTER")
            for name, value in fields.items()
        }
        options = [word for parent in parents for word in ("-p", parent)]
        return await self._text("commit-tree", *options, tree, stdin=message.encode(), env=env)

    async def subjects(self, commit: str, count: int) -> list[str]:
        return (
            await self._text("log", "--no-merges", "--format=%s", f"-{count}", commit)
        ).splitlines()

    async def bundle(self, tree: str, file: Path) -> None:
        root = await self._commit(
            f"{tree}^{{tree}}", [], "The pull request as it stands\n", 0, FRANKIE
        )
        options = ("-q", "--revs", "--stdout", "--window=0", "--compression=1")
        with file.open("wb", buffering=0) as stream:
            stream.write(f"# v2 git bundle\n{root} HEAD\n\n".encode())
            await self._git("pack-objects", *options, stdin=f"{root}\n".encode(), into=stream)

    async def _edit(self, tree: str, command: tuple[str, ...], stdin: bytes) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index"}
            await self._git("read-tree", tree, env=env)
            await self._git(*command, stdin=stdin, env=env)
            return await self._text("write-tree", env=env)

    async def _text(self, *arguments: str, **options: Any) -> str:
        return (await self._git(*arguments, **options)).decode(errors="replace").strip()

    async def _git(
        self, *arguments: str, env: Mapping[str, str] | None = None, **options: Any
    ) -> bytes:
        # The operator's own git settings (hooks, signing, credential helpers) must not shape Frankie's commits.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name[:4] != "GIT_" or name[:8] == "GIT_SSL_"
        }
        plain = {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "LC_ALL": "C",
        }
        return await asyncio.to_thread(
            git, self.folder, *arguments, env={**inherited, **plain, **(env or {})}, **options
        )


def _ref(name: str) -> str:
    return f"refs/frankie/{name}"


def _authorized(remote: Remote) -> dict[str, str]:
    """The token goes in the environment, as arguments are visible to other users."""
    header = {
        "GIT_CONFIG_KEY_0": "http.extraHeader",
        "GIT_CONFIG_VALUE_0": f"Authorization: {remote.authorization}",
    }
    return {"GIT_CONFIG_COUNT": "1", **header} if remote.authorization else {}
