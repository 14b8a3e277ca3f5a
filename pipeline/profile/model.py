"""A repository's profile: the commands that set it up and check it."""

from dataclasses import dataclass
from fnmatch import fnmatch

CHECK_KINDS = ("lint", "typecheck", "build", "test")


@dataclass(frozen=True)
class RepoStep:
    command: str
    cwd: str = "."
    source: str = ""  # The file that the command was found in.
    paths: tuple[str, ...] = ()
    seconds: int | None = None

    def concerns(self, changed: list[str]) -> bool:
        """A pattern is a glob or a folder, and `**/` stands for no folder too."""
        globs = {
            glob.removeprefix("./").strip("/")
            for one in self.paths
            for glob in (one, one.replace("**/", ""))
        }
        return not globs or any(
            fnmatch(path, glob) or fnmatch(path, f"{glob}/*") for path in changed for glob in globs
        )


@dataclass(frozen=True)
class Profile:
    setup: tuple[RepoStep, ...] = ()
    lint: tuple[RepoStep, ...] = ()
    typecheck: tuple[RepoStep, ...] = ()
    build: tuple[RepoStep, ...] = ()
    test: tuple[RepoStep, ...] = ()
    services: tuple[RepoStep, ...] = ()
    has_ci: bool = False
    test_jobs: tuple[
        str, ...
    ] = ()  # The names of the CI jobs that run tests, up to any matrix suffix.

    def checks(self) -> list[tuple[str, RepoStep]]:
        return [(kind, step) for kind in CHECK_KINDS for step in getattr(self, kind)]
