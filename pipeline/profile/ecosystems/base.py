"""What each ecosystem must say about a project of its kind."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from guardrails.ci.reach import Reached
from guardrails.ci.shell import ShellCall, ShellScript
from guardrails.ci.tree import RepoTree, folder_of, join, upwards
from guardrails.ci.workflows import CiJob
from pipeline.profile.checks import CheckCommand
from pipeline.profile.runtimes import Runtime

_FOREIGN = re.compile(
    r"(?:^|/)(?:\.[^/]+|node_modules|vendor|third_party|examples?|fixtures|testdata|venv)/"
)


@dataclass(frozen=True)
class Found:
    """A check, with what surrounds it where it was found."""

    check: CheckCommand
    installs: tuple[ShellCall, ...]  # What the repository installs before it runs this check.
    job: CiJob | None = None
    among: tuple[Reached, ...] = field(default=(), compare=False)  # All the calls of its job.
    step: ShellScript | None = field(default=None, compare=False)  # The one that leads to it.


@dataclass(frozen=True)
class Project(ABC):
    """A folder with a manifest."""

    runtime: ClassVar[Runtime]

    tree: RepoTree
    folder: str
    manifest: str

    def has(self, *names: str) -> bool:
        return bool(self.tree.first(self.folder, *names))

    def text(self, *names: str) -> str:
        return "\n".join(self.tree.text(join(self.folder, name)) for name in names)

    def own_files(self, pattern: re.Pattern[str], *manifests: str) -> list[str]:
        """Matching files. Without a manifest, it has only those that no project below it claims."""
        matching = filter(pattern.search, self.tree.under(self.folder))
        paths = [path for path in matching if not _FOREIGN.search(path)]
        if self.manifest:
            return paths
        return [path for path in paths if not self._is_claimed(path, manifests)]

    def _is_claimed(self, path: str, manifests: tuple[str, ...]) -> bool:
        return any(self.tree.first(folder, *manifests) for folder in upwards(folder_of(path)))

    def holds(self, folder: str) -> bool:
        """Whether a manifest in `folder` belongs to this project's workspace."""
        return False

    def folders_used_by(self, folder: str) -> list[str]:
        """A member of its workspace, with the members that it depends on. Else nothing."""
        return []

    def is_twin_of(self, other: "Project") -> bool:
        """Whether both are ways to build the same code, of which one is enough."""
        return False

    def stated(self, kind: str) -> list[str]:
        """Commands that the project's own tasks or settings suggest, best first."""
        return []

    def usual(self, kind: str) -> list[str]:
        """Commands that work in any project of this kind."""
        return []

    def runtime_specs(self, stated: str) -> list[str]:
        """Conda specs for its language, given the range that version files or CI state, if any."""
        return [f"{self.runtime.package} {stated}".strip()]

    def native_packages(self, found: list[Found]) -> list[str]:
        """Conda specs for the libraries and build tools that its set-up needs."""
        return []

    @abstractmethod
    def set_up(self, found: list[Found]) -> list[str]: ...

    def offline(self, check: CheckCommand) -> str:
        """The check's command as the sandbox must run it."""
        return check.command
