"""What a command may be when neither the default branch nor its settings gave it. All else is refused."""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence

from pipeline.profile.model import RepoStep
from pipeline.verification.results import some

_PATH = r"(?!.*\.\.[^.])\w[\w./-]*|\.(/[\w./-]*)?"
_PACKAGE = r"(@[\w.-]+/)?[A-Za-z0-9][\w.-]*(\[[\w,-]+\])?([@<>=!~^]+[\d.*]+,?)*|\.(/[\w/-]+)?(\[[\w,-]+\])?"
# Set-up has a network and the registry credentials: named packages from the usual registry, and nothing else.
_INSTALL = re.compile(
    r"(uv pip install|uv sync|(npm|(corepack )?(pnpm|yarn)) (install|ci)|bundle install|go mod download|cargo fetch)"
    r"( (-[egq]|-r [\w/.-]+|--group [\w-]+|--extra [\w-]+|--all-(extras|groups)|--no-(save|audit|fund)"
    rf"|--(no-)?frozen(-lockfile)?|--locked|--inexact|--immutable|--ignore-scripts|--legacy-peer-deps|{_PACKAGE}))*"
)
# No option that selects, skips or excuses a test.
_TEST = re.compile(
    r"(PYTHONPATH=[\w./:-]+ )?"
    r"((python3? -m )?pytest|python3? manage\.py test|node --test|go test|cargo test"
    r"|python3? -m unittest( discover( -s (?P<start>\S+))?( -t \.)?)?"
    r"|(npx |(corepack )?(pnpm|yarn) (exec )?)(jest|vitest run|mocha)|(npm|(corepack )?(pnpm|yarn))( run)? test"
    r"|(bundle exec )?(rspec|rake test)|(mvn|\./mvnw|gradle|\./gradlew)( -B| -o| --offline)* test)"
    r"(?P<rest>( .+)?)"
)
_TAKES_NAMES = re.compile(
    r"(?<!^go)(?<!py) test$"
)  # To these, a word is no folder but a filter on names.
_HARMLESS = re.compile(
    r"-[qv]|--(offline|workspace|all-features|recursive|import-mode=importlib)|-race"
)


def objections(
    setup: Sequence[RepoStep],
    test: Sequence[RepoStep],
    test_files: Collection[str],
    changed: Collection[str],
) -> list[str]:
    """`changed` are the paths that the pull request changes."""
    found = [
        f"`{step.command}` is not a plain install command."
        for step in setup
        if not _INSTALL.fullmatch(_said(step))
    ]
    found += [
        f"`{step.command}` is not a plain run of a test runner."
        for step in test
        if _folders(step) is None
    ]
    found += [
        f"{step.cwd} is outside the repository."
        for step in (*setup, *test)
        if not _is_inside(step.cwd)
    ]
    left = left_out(test, test_files)
    if test and not found and (set(left) & set(changed) or len(left) * 2 > len(test_files)):
        found.append(f"These test files are left out: {some(left)}.")
    return found


def left_out(test: Sequence[RepoStep], test_files: Collection[str]) -> list[str]:
    folders = tuple(
        "" if folder == "." else f"{folder}/" for step in test for folder in _folders(step) or ()
    )
    return [path for path in test_files if not path.startswith(folders)]


def _folders(step: RepoStep) -> list[str] | None:
    """The folders whose tests the command runs, or None if it is no plain run."""
    if not (call := _TEST.fullmatch(_said(step))):
        return None
    paths = [
        word
        for word in f"{call['start'] or ''} {call['rest']}".split()
        if not _HARMLESS.fullmatch(word)
    ]
    if not all(re.fullmatch(_PATH, path) for path in paths) or (
        paths and _TAKES_NAMES.search(call[2])
    ):
        return None
    if call[2] == "go test" and not (paths and all(path.endswith("/...") for path in paths)):
        return None
    return [posixpath.normpath(f"{step.cwd}/{path.removesuffix('...')}") for path in paths or ["."]]


def _said(step: RepoStep) -> str:
    """The command without its quotes, or nothing if the shell would make more of it than a list of words."""
    outside_quotes = re.sub(r"'[^'\s]*'|\"[^\"$`\\\s]*\"", "", step.command)
    return (
        " ".join(shlex.split(step.command))
        if re.fullmatch(r"[\w @./:=,^\[\]-]*", outside_quotes)
        else ""
    )


def _is_inside(folder: str) -> bool:
    return not folder.startswith("/") and ".." not in folder.split("/")
