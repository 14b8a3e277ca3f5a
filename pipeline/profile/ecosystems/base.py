"""What each ecosystem must say about a project of its kind."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from guardrails.ci.shell import ShellCall
from guardrails.ci.tree import RepoTree, folder_of, join, upwards
from guardrails.ci.workflows import CiJob
from pipeline.profile.checks import Check

_FOREIGN = re.compile(
    r"(?:^|/)(?:\.[^/]+|node_modules|vendor|third_party|examples?|fixtures|testdata|venv)/"
)


@dataclass(frozen=True)
class Found:
    check: Check
    installs: tuple[ShellCall, ...]  # What the repository installs before it runs this check.
    job: CiJob | None = None


@dataclass(frozen=True)
class Project(ABC):
    """A folder with a manifest."""

    tree: RepoTree
    folder: str
    manifest: str

    def has(self, *names: str) -> bool:
        return bool(self.tree.first(self.folder, *names))

    def text(self, *names: str) -> str:
        return "\n".join(self.tree.text(join(self.folder, name)) for name in names)

    def own_files(self, pattern: re.Pattern[str], *manifests: str) -> list[str]:
        """Matching files. Without a manifest, it has only those that no project below it claims."""
        paths = [
            path
            for path in self.tree.under(self.folder)
            if pattern.search(path) and not _FOREIGN.search(path)
        ]
        if self.manifest:
            return paths
        return [
            path
            for path in paths
            if not any(self.tree.first(at, *manifests) for at in upwards(folder_of(path)))
        ]

    def holds(self, folder: str) -> bool:
        """Whether a manifest in `folder` belongs to this project's workspace, and is set up with it."""
        return False

    def is_twin_of(self, other: "Project") -> bool:
        """Whether both are ways to build the same code, of which one is enough."""
        return False

    def stated(self, kind: str) -> list[str]:
        """Commands that the project's own tasks or settings suggest, best first."""
        return []

    def usual(self, kind: str) -> list[str]:
        """Commands that work in any project of this kind."""
        return []

    @abstractmethod
    def set_up(self, found: list[Found]) -> list[str]: ...

    def offline(self, check: Check) -> str:
        """The check's command as the sandbox must run it."""
        return check.command
