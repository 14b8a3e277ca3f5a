"""What a command may be when it was detected in a change, and not on the default branch."""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence

from pipeline.profile.model import RepoStep

_PATH = re.compile(r"(?!.*\.\.[^.])\w[\w./-]*|\.(/[\w./-]*)?")
_EXTRAS = r"(\[[\w,-]+\])?"
_PACKAGE = rf"(@[\w.-]+/)?[A-Za-z0-9][\w.-]*{_EXTRAS}([@<>=!~^]+[\d.*]+,?)*|\.(/[\w/-]+)?{_EXTRAS}"
# Set-up has a network and the registry credentials, so it may only install named packages.
_INSTALL = re.compile(
    r"(uv pip install|uv sync|uvx poetry install|(npm|pnpm|yarn|bun) (install|ci)|bundle install"
    r"|go mod download|cargo fetch)"
    r"( (-[egq]|-r [\w/.-]+|--(group|extras?) [\w-]+|--all-(extras|groups|packages)"
    r"|--no-(save|audit|fund)|--(no-)?(frozen-lockfile|immutable)|--pure-lockfile|--inexact"
    rf"|{_PACKAGE}))*"
)
# No option that selects, skips or excuses a test.
_TEST = re.compile(
    r"(CI=true )?(PYTHONPATH=[\w./:-]+ )?"
    r"(?P<runner>(python3? -m )?pytest|python3? manage\.py test|node --test|go test|cargo test"
    r"|python3? -m unittest( discover( -s (?P<start>\S+))?( -t \.)?)?"
    r"|(npx (--no-install )?|(pnpm|yarn) (exec |run )?)(jest|vitest run|mocha)"
    r"|(npm|pnpm|yarn|bun)( run)? test|(bundle exec )?(rspec|rake test)"
    r"|(mvn|\./mvnw|gradle|\./gradlew)( -B| -o| --offline)* test)"
    r"(?P<rest>( .+)?)"
)
# To these runners, a word is no folder but a filter on names.
_TAKES_NAMES = re.compile(r"(?<!^go)(?<!py) test$")
_HARMLESS = re.compile(
    r"-[qv]|--(offline|workspace|all-features|recursive|import-mode=importlib)|-race"
)


def are_plain(
    setup: Sequence[RepoStep],
    test: Sequence[RepoStep],
    test_files: Collection[str],
    changed: Collection[str],
) -> bool:
    """Whether set-up only installs, and the tests are run whole: all that changed, and most."""
    if not only_installs(setup) or not all(map(_stays_inside, test)):
        return False
    covered: list[str] = []
    for step in test:
        folders = _folders(step)
        if folders is None:
            return False
        covered += ["" if folder == "." else f"{folder}/" for folder in folders]
    left_out = {path for path in test_files if not path.startswith(tuple(covered))}
    return left_out.isdisjoint(changed) and len(left_out) * 2 <= len(test_files)


def only_installs(setup: Sequence[RepoStep]) -> bool:
    return all(_stays_inside(step) and _INSTALL.fullmatch(_unquoted(step)) for step in setup)


def _stays_inside(step: RepoStep) -> bool:
    return not step.cwd.startswith("/") and ".." not in step.cwd.split("/")


def _folders(step: RepoStep) -> list[str] | None:
    """The folders whose tests the command runs, or None if it is no plain run."""
    call = _TEST.fullmatch(_unquoted(step))
    if not call:
        return None
    words = f"{call['start'] or ''} {call['rest']}".split()
    paths = [word for word in words if not _HARMLESS.fullmatch(word)]
    if not all(map(_PATH.fullmatch, paths)) or (paths and _TAKES_NAMES.search(call["runner"])):
        return None
    is_recursive = paths and all(path.endswith("/...") for path in paths)
    if call["runner"] == "go test" and not is_recursive:
        return None
    folders = [path.removesuffix("...") for path in paths] or ["."]
    return [posixpath.normpath(f"{step.cwd}/{folder}") for folder in folders]


def _unquoted(step: RepoStep) -> str:
    """The command without its quotes. Empty if the shell would make more of it than words."""
    command = step.command.replace(' --python "$VIRTUAL_ENV"', "")
    outside_quotes = re.sub(r"'[^'\s]*'|\"[^\"$`\\\s]*\"", "", command)
    if not re.fullmatch(r"[\w @./:=,^\[\]-]*", outside_quotes):
        return ""
    return " ".join(shlex.split(command))
