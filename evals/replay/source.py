"""Read the changes to replay from a repository, and copy their base to the simulated GitHub."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from evals.simulator.github.bare import Bare
from guardrails.integrity.paths import belongs_to_tests, is_source
from pipeline.errors import UserError

COMMITS_SEARCHED = 2000

# The repository is only read: a partial clone must not fetch what it lacks.
_READ_ONLY = {"GIT_NO_LAZY_FETCH": "1"}
_FETCH = ("fetch", "-q", "--no-tags", "--no-auto-gc", "--update-shallow", "--stdin")


class MissingObjects(Exception):
    """The repository lacks objects that one change needs."""


@dataclass(frozen=True)
class MergedChange:
    commit: str
    parent: str
    title: str
    paths: tuple[str, ...]

    @property
    def has_code_and_tests(self) -> bool:
        code = [path for path in self.paths if not belongs_to_tests(path)]
        return len(code) < len(self.paths) and any(is_source(path) for path in code)


class SourceRepo:
    """A working copy or a bare git directory, whose history may lack blobs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        try:
            self._git_dir = self._text("rev-parse", "--absolute-git-dir")
        except MissingObjects as error:
            advice = "Clone it, and give its folder."
            raise UserError(f"{folder} is not a git repository. {advice}") from error

    def change(self, revision: str) -> MergedChange:
        """The difference between a commit and its first parent."""
        try:
            commit = self._resolve(f"{revision}^{{commit}}")
        except MissingObjects as error:
            raise UserError(f"{self.folder} has no commit {revision!r}.") from error
        try:
            parent = self._resolve(f"{commit}^")
        except MissingObjects as error:
            raise UserError(f"{commit[:10]} has no parent in {self.folder}.") from error

        title = self._text("rev-list", "-1", "--no-commit-header", "--format=%s", commit)
        names = self._text("diff-tree", "-r", "-z", "--name-only", parent, commit)
        paths = tuple(name for name in names.split("\0") if name)
        return MergedChange(commit, parent, title or "Make the change", paths)

    def recent_changes(self, limit: int) -> list[MergedChange]:
        """The newest changes to both code and tests. A merged branch counts as one change."""
        options = ("--first-parent", "--min-parents=1", f"--max-count={COMMITS_SEARCHED}")
        commits = self._text("rev-list", *options, "--ignore-missing", "HEAD", "--").split()
        changes = []
        for commit in commits:
            change = self.change(commit)
            if change.has_code_and_tests:
                changes.append(change)
            if len(changes) == limit:
                break
        return changes

    def patch(self, change: MergedChange) -> bytes:
        return self._git("diff-tree", "-p", "--binary", change.parent, change.commit)

    def copy(self, commit: str, into: Bare) -> list[str]:
        """Make `commit` the main branch of `into`, with its tags. Returns what had to be left out.

        Tags matter, as many projects take their version from them.
        """
        tags = self._text("for-each-ref", "--format=%(refname)", f"--merged={commit}", "refs/tags")
        refspecs = [f"{commit}:refs/heads/main", *(f"{tag}:{tag}" for tag in tags.split())]
        try:
            into.git(*_FETCH, self._git_dir, stdin="\n".join(refspecs).encode(), env=_READ_ONLY)
        except subprocess.CalledProcessError:
            return self._copy_files(commit, into)
        return []

    def _copy_files(self, commit: str, into: Bare) -> list[str]:
        """Start a new history from the files of `commit`, as its own cannot be fetched whole."""
        objects = self._text("rev-list", "--objects", "--missing=print", f"{commit}^{{tree}}")
        ids = [line.partition(" ")[0] for line in objects.splitlines()]
        present = [id for id in ids if not id.startswith("?")]
        absent = {id.removeprefix("?") for id in ids if id.startswith("?")}
        pack = self._git("pack-objects", "-q", "--stdout", stdin="\n".join(present).encode())
        into.raw("index-pack", "--stdin", stdin=pack)

        lost = self._paths_of(absent, commit)
        tree = into.tree(self._resolve(f"{commit}^{{tree}}"), dict.fromkeys(lost))
        released = into.commit_tree(tree, [], "maintainer", "Release")
        into.commit("main", released, {}, "maintainer", "Start the next release")

        # Without a tag, `describe --always` gives the commit's id.
        tag = self._text("describe", "--tags", "--abbrev=0", "--always", commit)
        if tag != commit:
            into.git("update-ref", f"refs/tags/{tag}", released)
        notes = [f"{path} was left out, as the repository lacks its content." for path in lost]
        return ["The history was left out, as the repository lacks part of it.", *notes]

    def _paths_of(self, blobs: set[str], commit: str) -> list[str]:
        listing = self._git("ls-tree", "-r", "-z", "--full-tree", commit).decode(errors="replace")
        paths = []
        for row in listing.split("\0")[:-1]:
            about, _, path = row.partition("\t")
            if about.split()[2] in blobs:
                paths.append(path)
        return paths

    def _resolve(self, revision: str) -> str:
        return self._text("rev-parse", "--verify", "--end-of-options", revision)

    def _text(self, *arguments: str) -> str:
        return self._git(*arguments).decode(errors="replace").strip()

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        command = ["git", "-C", str(self.folder), *arguments]
        env = os.environ | _READ_ONLY
        done = subprocess.run(command, input=stdin, env=env, capture_output=True)
        if done.returncode:
            raise MissingObjects(done.stderr.decode(errors="replace").strip())
        return done.stdout
