"""A real bare repository."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    """A path of any mode: an executable, a symbolic link, a submodule."""

    mode: str
    id: str


FileChanges = Mapping[str, str | bytes | Entry | None]  # None deletes the file.

GIT_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

_PRE_RECEIVE = """#!/bin/sh
while read -r old new ref; do
    case " $PROTECTED " in *" $ref "*)
        echo "GH006: Protected branch update failed for $ref."; exit 1;;
    esac
    case " $SIGNED " in *" $ref "*)
        echo "GH013: Commits must have verified signatures."; exit 1;;
    esac
    [ -n "$MAY_EDIT_WORKFLOWS" ] && continue
    if git log -c --name-only --format= "$new" --not --all | grep -q '^.github/workflows/'
    then
        echo "refusing to allow a GitHub App to create or update workflow" \\
            "without workflows permission"
        exit 1
    fi
done
"""


class Bare:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "hooks").mkdir(parents=True)
        self.git("init", "-q", "--bare", "--template=", "-b", "main")
        (folder / "hooks/pre-receive").write_text(_PRE_RECEIVE)
        (folder / "hooks/pre-receive").chmod(0o755)

    def raw(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> bytes:
        command = ["git", "-C", str(self.folder), *arguments]
        return subprocess.run(
            command, input=stdin, env=GIT_ENV | dict(env or {}), capture_output=True, check=True
        ).stdout

    def git(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return self.raw(*arguments, stdin=stdin, env=env).decode(errors="replace").strip()

    def tip(self, branch: str) -> str | None:
        """The branch's commit, read from its file for speed. Nothing here packs references."""
        file = self.folder / "refs/heads" / branch
        return file.read_text().strip() if file.is_file() else None

    def read(self, commit: str, path: str) -> str | None:
        try:
            return self.raw("cat-file", "blob", f"{commit}:{path}").decode(errors="replace")
        except subprocess.CalledProcessError:
            return None

    def paths(self, commit: str) -> list[str]:
        return self.git("ls-tree", "-rz", "--name-only", commit).split("\0")[:-1]

    def commit(
        self, branch: str, parent: str | None, files: FileChanges, author: str, message: str
    ) -> str:
        commit = self.commit_tree(
            self.tree(parent, files), [parent] if parent else [], author, message
        )
        self.git("update-ref", f"refs/heads/{branch}", commit)
        return commit

    def tree(self, start: str | None, files: FileChanges) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            entries = self._entries(files, Path(scratch))
            rows = "".join(f"{mode} {id}\t{path}\0" for path, (mode, id) in entries.items())
            env = {"GIT_INDEX_FILE": f"{scratch}/index"}
            if start:
                self.git("read-tree", start, env=env)
            self.git("update-index", "-z", "--index-info", stdin=rows.encode(), env=env)
            return self.git("write-tree", env=env)

    def commit_tree(
        self, tree: str, parents: Sequence[str], author: str, message: str, committer: str = ""
    ) -> str:
        env: dict[str, str] = {}
        for role, name in {"AUTHOR": author, "COMMITTER": committer or author}.items():
            email = "noreply@github.com" if name == "GitHub" else f"{name}@users.noreply.github.com"
            env |= {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email}
        options = []
        for parent in parents:
            options += ["-p", parent]
        return self.git("commit-tree", tree, *options, "-m", message, env=env)

    def _entries(self, files: FileChanges, scratch: Path) -> dict[str, Entry]:
        """The entry of each path. One process stores all the new content."""
        entries = {}
        copies = {}
        for number, (path, content) in enumerate(files.items()):
            entries[path] = content if isinstance(content, Entry) else Entry("0", "0" * 40)
            if isinstance(content, str | bytes):
                copies[path] = scratch / str(number)
                copies[path].write_bytes(content.encode() if isinstance(content, str) else content)
        if copies:
            listing = b"\n".join(map(bytes, copies.values()))
            ids = self.git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=listing)
            for path, id in zip(copies, ids.split(), strict=True):
                entries[path] = Entry("100644", id)
        return entries

    def merged_tree(self, one: str, other: str) -> str | None:
        """The tree that merging two commits gives, or None if they conflict."""
        try:
            return self.git("merge-tree", "--write-tree", one, other)
        except subprocess.CalledProcessError:
            return None

    def blob(self, content: str | bytes) -> str:
        return self.git(
            "hash-object",
            "-w",
            "--stdin",
            stdin=content.encode() if isinstance(content, str) else content,
        )
