"""Read a repository's commits. It is never written to, and none of its code runs here."""

from dataclasses import dataclass
from pathlib import Path

from app.git.plumbing import GITLINK, GitError, entries, git, read_blobs, read_changes
from app.git.working_tree import repo_name
from evals.suite.case import CaseFile
from guardrails.integrity.paths import belongs_to_tests, is_source
from guardrails.verdict import FileChange
from pipeline.errors import UserError

LARGEST = 30  # Changed files. A larger commit is no single task.


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str
    message: str
    changes: list[FileChange]

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0].strip()

    @property
    def tests(self) -> list[FileChange]:
        return [change for change in self.changes if belongs_to_tests(change.path)]

    @property
    def fix(self) -> list[FileChange]:
        return [change for change in self.changes if not belongs_to_tests(change.path)]

    @property
    def unfit(self) -> str:
        if not self.tests or not any(is_source(change.path) for change in self.changes):
            return "it does not change both code and tests"
        return f"it changes more than {LARGEST} files" if len(self.changes) > LARGEST else ""


class CommitHistory:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            git(folder, "rev-parse", "--git-dir")
        except GitError as error:
            raise UserError(
                f"{folder} is not a git repository. Clone it, and give its folder."
            ) from error
        self.name = repo_name(folder)

    def commits(self, revisions: str, limit: int) -> list[str]:
        """Newest first. A merge is left out, as its commits are listed themselves."""
        options = ("--min-parents=1", "--max-parents=1", f"--max-count={limit}", "--end-of-options")
        try:
            return git(self.folder, "rev-list", *options, revisions, "--").decode().split()
        except GitError as error:
            raise UserError(f"{self.folder} has no commit or range {revisions!r}.") from error

    def commit(self, id: str) -> Commit:
        shown = git(self.folder, "rev-list", "-1", "--no-commit-header", "--format=%P%n%B", id)
        parent, _, message = shown.decode(errors="replace").partition("\n")
        return Commit(id, parent, message.strip(), read_changes(self.folder, parent, id))

    def files(self, commit: str) -> dict[str, CaseFile]:
        """A commit's files, without submodules and any whose content the repository lacks."""
        objects = git(self.folder, "rev-list", "--objects", "--missing=print", f"{commit}^{{tree}}")
        absent = {line[1:].decode() for line in objects.splitlines() if line.startswith(b"?")}
        listed = {
            path: entry
            for path, entry in entries(self.folder, commit).items()
            if entry.mode != GITLINK and entry.id not in absent
        }
        blobs = read_blobs(self.folder, list({entry.id for entry in listed.values()}))
        return {path: CaseFile(mode.decode(), blobs[id]) for path, (mode, id) in listed.items()}

    def date(self, commit: str) -> int:
        return int(git(self.folder, "rev-list", "-1", "--no-commit-header", "--format=%ct", commit))

    def latest_tag(self, commit: str) -> str:
        """The nearest tag among the commit's ancestors, or nothing."""
        try:
            tag = git(self.folder, "describe", "--tags", "--abbrev=0", commit)
        except GitError:
            return ""
        return tag.decode(errors="replace").strip()
