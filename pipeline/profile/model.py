"""A repository's profile: the commands that set it up and check it."""

from dataclasses import dataclass, field, replace
from fnmatch import fnmatch

# In the order of running. Most linters must not read built files, and a type checker may need them.
CHECK_KINDS = ("lint", "build", "typecheck", "test")
STEP_KINDS = ("setup", "services", *CHECK_KINDS)


@dataclass(frozen=True)
class RepoStep:
    command: str
    cwd: str = "."
    source: str = ""  # The file that the command was found in.
    paths: tuple[str, ...] = ()
    seconds: int | None = None
    after_build: bool = False  # A linter that reads what the builds make.

    def concerns(self, changed: list[str]) -> bool:
        """Whether the step has no `paths`, or one of them matches a changed file."""
        if not self.paths:
            return True
        return any(_matches(pattern, changed) for pattern in self.paths)


@dataclass(frozen=True)
class LeftOut:
    """How much of the repository's checking a plan of the set-up worker omits."""

    tests: int = 0  # That have run under other plans.
    test_files: int = 0  # From which no test ran.
    checks: int = 0  # Lint, type check and build commands.


@dataclass(frozen=True)
class Profile:
    """A plan for running a repository, which `.frankie/config.yml` could state, and its CI."""

    setup: tuple[RepoStep, ...] = ()
    lint: tuple[RepoStep, ...] = ()
    typecheck: tuple[RepoStep, ...] = ()
    build: tuple[RepoStep, ...] = ()
    test: tuple[RepoStep, ...] = ()
    services: tuple[RepoStep, ...] = ()
    has_ci: bool = False
    # The names of the CI jobs that run tests, up to any matrix suffix.
    test_jobs: tuple[str, ...] = ()
    templated_jobs: tuple[str, ...] = ()  # The jobs whose names go on with an expression.
    other_jobs: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()  # Runtimes, libraries and servers, as conda specs.
    env: dict[str, str] = field(default_factory=dict, hash=False)
    by_model: bool = False  # The set-up worker has shaped its set-up.
    left_out: LeftOut = LeftOut()

    def checks(self) -> list[tuple[str, RepoStep]]:
        """Each check with its kind, in the order of running."""
        checks = []
        for kind in CHECK_KINDS:
            checks += [(kind, step) for step in getattr(self, kind)]
        early = [check for check in checks if not needs_builds(check)]
        return [*early, *filter(needs_builds, checks)]

    def with_setup_option(self, program: str, option: str) -> "Profile":
        """The plan with the option on each of set-up's calls of the program."""
        steps = []
        for step in self.setup:
            if option not in step.command:
                step = replace(step, command=step.command.replace(program, f"{program} {option}"))
            steps.append(step)
        return replace(self, setup=tuple(steps))


def needs_builds(check: tuple[str, RepoStep]) -> bool:
    kind, step = check
    return step.after_build if kind == "lint" else kind != "build"


def _matches(pattern: str, paths: list[str]) -> bool:
    """A pattern is a glob or a folder, in which `**/` also stands for no folder."""
    for form in (pattern, pattern.replace("**/", "")):
        glob = form.removeprefix("./").strip("/")
        if any(fnmatch(path, glob) or fnmatch(path, f"{glob}/*") for path in paths):
            return True
    return False
