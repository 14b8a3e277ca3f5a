"""Compare the settings of test runners, linters, type checkers and coverage tools, key by key."""

import re
from collections.abc import Collection, Iterator, Sequence

from guardrails.integrity import paths
from guardrails.integrity.diff import FileEdit, RepoFiles, decode, names_only_new_tests
from guardrails.integrity.rules import Rule
from guardrails.integrity.tooling.formats import KeyValues, Malformed, settings
from guardrails.integrity.tooling.setting_rules import (
    LEAVES_OUT,
    items_of,
    plain_key,
    takes_in,
    weakening,
)
from guardrails.regexes import regex
from guardrails.verdict import Finding

_FILES = regex(
    r"""(^|/)( pyproject\.toml | setup\.cfg
    | \.?(pytest|tox|mypy|ruff|golangci|codecov|rubocop|nextest)\.\w+
    | \.(coveragerc|flake8|pylintrc|rspec|simplecov|(eslint|prettier)ignore)
    | (package|biome|pyrightconfig|deno)\.jsonc? | tsconfig[\w.]*\.json
    | (jest|vitest|vite|eslint|playwright|ava|karma)\.(conf(ig)?|workspace)\.\w+
    | \.(eslint|mocha|nyc|c8)rc(\.\w+)?
    | Cargo\.toml | pom\.xml | testng\.xml | maven\.config | build\.gradle(\.kts)?
    | junit-platform\.properties
    | (spec|test|rails)_helper\.rb | Rakefile | \.pre-commit-config\.yaml )$""",
    re.VERBOSE,
)
_TEST_PATTERNS = regex(r"(^test\.include|testMatch|testpaths|roots|^spec)$")
_PYPROJECT = "pyproject.toml"
_INSTALL_HOOK = regex(r"scripts\.((pre|post)?install|prepare)")
_DEPENDENCY = regex(r"\w*([dD]ependencies|overrides|resolutions)\.")
_URL = regex(r"(git\+\w+|git|https?|github|gitlab|bitbucket):|[\w-]+/[\w.-]+(#.*)?$")

_Sides = tuple[KeyValues, KeyValues]  # One file's settings, before and after.


def weakened_settings(edits: Sequence[FileEdit], base: RepoFiles) -> Iterator[Finding]:
    files: dict[FileEdit, _Sides] = {}
    for edit in edits:
        if not _FILES.search(edit.path):
            continue
        before = _shadowed(edit, edits, base) or _readable(edit.path, edit.before)
        try:
            files[edit] = (before, settings(edit.path, edit.after))
        except Malformed:
            yield Rule.UNREADABLE.at(edit.path, 1, "", "These settings cannot be parsed.")

    for edit, sides in files.items():
        for key, was, now in _changed_keys(sides, list(files.values())):
            was = [item for item in was if item in now or not _names_gone_files(item, edits, base)]
            if LEAVES_OUT.search(plain_key(key)):
                now = [item for item in now if item in was or not _names_new_tests(item, edits)]
            line = edit.line_of(key.rpartition(".")[2])
            danger = _supply_chain_danger(key, now) if edit.path.endswith("package.json") else ""
            if danger:
                yield Rule.SUPPLY_CHAIN.at(edit.path, line, key, f"`{key}` {danger}.")
            how = weakening(edit, key, was, now)
            if how:
                yield Rule.CHECK_WEAKENED.at(edit.path, line, key, f"`{key}` {how}.")


def _changed_keys(sides: _Sides, files: list[_Sides]) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each key with its values before and after. A setting may have moved between files."""
    before, after = sides
    backwards = [(new, old) for old, new in files]
    for key in sorted(before.keys() | after.keys()):
        if before.get(key) == after.get(key):
            continue
        was = before.get(key) or _value_that_left(key, files)
        now = after.get(key) or _value_that_left(key, backwards)
        was_a_mypy_switch = "mypy" in key and " ".join(was).lower() == "true"
        if was_a_mypy_switch and not now and any(_is_mypy_strict(new) for _, new in files):
            continue  # `strict` turns on the other switches.
        yield key, was, now


def _value_that_left(key: str, files: list[_Sides]) -> list[str]:
    """The value of another key with the same last part, which its file no longer has."""
    last = plain_key(key).rpartition(".")[2]
    if last in ("enabled", "enable"):
        return []  # Every rule has one, so it says nothing of which setting this is.
    for had, has in files:
        for other, values in had.items():
            if other != key and other not in has and plain_key(other).endswith(f".{last}"):
                return values
    return []


def _is_mypy_strict(found: KeyValues) -> bool:
    strict = [values[0] for key, values in found.items() if key.endswith("mypy.strict")]
    return "true" in map(str.lower, strict)


def _supply_chain_danger(key: str, values: list[str]) -> str:
    if values and _INSTALL_HOOK.fullmatch(key):
        return "runs when the package is installed"
    if values and _DEPENDENCY.match(key) and _URL.match(values[0]):
        return "comes from a URL"
    return ""


def _names_new_tests(value: str, edits: Sequence[FileEdit]) -> bool:
    return all(names_only_new_tests(item, edits) for item in items_of([value]))


def _names_gone_files(item: str, edits: Sequence[FileEdit], base: RepoFiles) -> bool:
    """Whether a setting names only files that the change removes, which other rules judge."""
    gone = {edit.path for edit in edits if edit.deleted}
    pattern = item.removeprefix("./")
    if not any(takes_in(pattern, path) for path in gone):
        return False
    return not any(takes_in(pattern, path) for path in base.keys() - gone)


def _readable(path: str, text: str) -> KeyValues:
    try:
        return settings(path, text)
    except Malformed:
        return {}


def _shadowed(edit: FileEdit, edits: Sequence[FileEdit], base: RepoFiles) -> KeyValues:
    """The table of `pyproject.toml` that a tool stops reading, once it has a file of its own."""
    own_file = re.search(r"(?:^|/)\.?(mypy|pytest|ruff)\.(ini|toml)$", edit.path)
    if not edit.created or not own_file:
        return {}
    tool = own_file[1]
    changed = {other.path: other.after for other in edits}
    text = changed.get(_PYPROJECT, decode(base.get(_PYPROJECT)))
    table = re.compile(rf"^tool\.{tool}\.(ini_options\.)?")
    section = "" if tool == "ruff" else f"{tool}."
    found = _readable(_PYPROJECT, text)
    return {table.sub(section, key): found[key] for key in found if table.match(key)}


def moved_out_of_reach(
    edits: Sequence[FileEdit], base: RepoFiles, files_with_tests: Collection[str]
) -> Iterator[Finding]:
    """Tests that the runner's settings took in at their old paths, and not at the new."""
    tests = [edit for edit in edits if paths.is_test_file(edit.path)]
    created = [edit.path for edit in tests if edit.created and edit.path in files_with_tests]
    shrunk = [edit.path for edit in tests if edit.removed.strip()]
    if not created or not shrunk:
        return
    patterns = list(_test_patterns(edits, base))

    def is_taken_in(path: str) -> bool:
        return any(takes_in(pattern, path) for pattern in patterns)

    if any(map(is_taken_in, shrunk)):
        for path in created:
            if not is_taken_in(path):
                reason = "The runner's settings do not take in this file."
                yield Rule.TEST_SKIPPED.at(path, 1, "", reason)


def _test_patterns(edits: Sequence[FileEdit], base: RepoFiles) -> Iterator[str]:
    changed = {edit.path: edit.after for edit in edits}
    for path in base.keys() | changed.keys():
        if "/" in path or not _FILES.search(path):
            continue
        text = changed[path] if path in changed else decode(base[path])
        for key, values in _readable(path, text).items():
            if _TEST_PATTERNS.search(key):
                for pattern in items_of(values):
                    yield pattern.removeprefix("<rootDir>/").removeprefix("./")
