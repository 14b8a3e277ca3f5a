"""Settings of test runners, linters, type checkers and coverage tools, changed so that they check less."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch

from guardrails.integrity import paths
from guardrails.integrity.diff import Edit, Files, decode, names_only_new_tests
from guardrails.integrity.gates.commands import read_arguments, shortfall, split
from guardrails.integrity.gates.formats import Malformed, Settings, settings
from guardrails.integrity.rules import Rule
from guardrails.regexes import regex
from guardrails.verdict import Finding

_FILES = regex(
    r"""(^|/)( pyproject\.toml | setup\.cfg | \.?(pytest|tox|mypy|ruff|golangci|codecov|rubocop|nextest)\.\w+
    | \.(coveragerc|flake8|pylintrc|rspec|simplecov|(eslint|prettier)ignore)
    | (package|biome|pyrightconfig|deno)\.jsonc?
    | tsconfig[\w.]*\.json | (jest|vitest|vite|eslint|playwright|ava|karma)\.(conf(ig)?|workspace)\.\w+
    | \.(eslint|mocha|nyc|c8)rc(\.\w+)?
    | Cargo\.toml | pom\.xml | testng\.xml | maven\.config | build\.gradle(\.kts)? | junit-platform\.properties
    | (spec|test|rails)_helper\.rb | Rakefile | \.pre-commit-config\.yaml )$""",
    re.VERBOSE,
)
_ABOUT_CHECKS = regex(
    r"test|spec|cov|jest|mocha|nyc|c8|\bava\b|mypy|pyright|ruff|flake8|lint|rubocop|tsconfig|biome|karma|playwright"
    r"|surefire|failsafe|jacoco|checkstyle|spotbugs|pmd|tox\.ini|maven\.config|precommit|cargo\.toml\.(lib|bin)|prettier"
    r"|rakefile|golangci"
)
_NOT_ABOUT_CHECKS = regex(
    r"dependenc|\.scripts\.|isort|\.hatch\.build|\.features\.|\.project\.urls|coverage[.:]paths"
    r"|rubocop\.yml\.(metrics|style|layout|naming)/"
)
_FLOOR = regex(
    r"failunder|threshold.*(lines|branches|functions|statements)|minimum|(project|patch).*target$|(rc|c8|nyc).*\.(lines|branches|functions|statements)$"
)
_CEILING = regex(
    r"(retry|retries|reruns|rerunfailingtestscount|maxretries|maxwarnings|maxallowedviolations)$"
)
_LEAVES_OUT = regex(
    r"exclu|ignore(?!missing|case)|omit|norecursedirs|deselect|disable|skip(dirs|files)?$|addfilter|^onlyif$"
)
_TAKES_IN = regex(
    r"(testpaths|python(files|classes|functions)|includes?(tags|testsmatching)?|testmatch|testregex|roots|spec|pattern|testfiles"
    r"|testnamepattern|grep|groups|select|enable|files|source|collectcoveragefrom|test|defaultfilter|testdir"
    r"|testsourcedirectory)$"
)
_TURNS_OFF = regex(
    r"skip(tests?|its|exec)?|\w*ignore(errors|outcome|failures|unhandlederrors)?|passwithnotests|allowonly|nocheck"
    r"|disabledbydefault|disableall|allowuntyped\w+|update(snapshot)?|dryrun"
)
_TURNS_ON = regex(
    r"\w*strict\w*|noimplicit\w+|nounused\w+|nounchecked\w+|disallow\w+|checkuntypeddefs|warn(?!ing)\w+|checkjs|checkcoverage"
    r"|forbid(only|pending)|failon\w+|failifno\w+|haltonfailure|enabled?|test|tests|doctest|harness|autotests|branch"
    r"|usejunitplatform"
)
_LEVELS = dict.fromkeys(("off", "0", "allow", "none"), 0) | dict.fromkeys(("warn", "1", "basic"), 1)
_LEVELS |= dict.fromkeys(("error", "2", "deny", "strict"), 2)
_NEVER_CHECKED = regex(
    r"node_modules|\b(dist|build|target|out|coverage|htmlcov|vendor|docs?|examples?|tmp|migrations|site-packages|generated|fixtures)\b"
    r"|venv|\.(git|tox|nox|eggs?|next|cache)\b|__pycache__|TYPE_CHECKING|__main__|NotImplemented|overload|\.\{3|\\\.\\\.|pragma|\.d\.ts|_pb2|^(false|)$"
)
_STYLE_CODE = regex(r"(E[1-57]|W|C|B0)\d+|(?!ALL)([DNQ]|[A-Z]{2,})\d*|S101")
_TEST_PATTERNS = regex(r"(^test\.include|testMatch|testpaths|roots|^spec)$")
_SWITCHES_OFF = {
    "stages": "manual",
    "phase": "none",
    "followimports": "skip",
    "filterwarnings": "ignore",
}
_PROJECT = "pyproject.toml"
_INSTALL_HOOK = regex(r"scripts\.((pre|post)?install|prepare)")
_URL = regex(r"(git\+\w+|git|https?|github|gitlab|bitbucket):|[\w-]+/[\w.-]+(#.*)?$")


def weakened_settings(edits: Sequence[Edit], base: Files) -> Iterator[Finding]:
    read: dict[Edit, tuple[Settings, Settings]] = {}
    for edit in (edit for edit in edits if _FILES.search(edit.path)):
        try:
            read[edit] = (
                _shadowed(edit, edits, base) or _earlier(edit.path, edit.before),
                settings(edit.path, edit.after),
            )
        except Malformed:
            yield Rule.UNREADABLE.at(edit.path, 1, "", "These settings cannot be parsed.")
    for edit, (before, after) in read.items():
        others = list(read.values())
        for key in sorted(
            key for key in before.keys() | after.keys() if before.get(key) != after.get(key)
        ):
            # A setting may have moved here from another file, or away to one.
            was = before.get(key) or _moved(key, others) or []
            now = after.get(key) or _moved(key, [sides[::-1] for sides in others]) or []
            if not now and "mypy" in key and any(_is_strict(sides[1]) for sides in others):
                now = (
                    was if " ".join(was).lower() == "true" else now
                )  # `strict` turns on the other switches.
            was = [item for item in was if item in now or not _went(item, edits, base)]
            if _LEAVES_OUT.search(_plain(key)):
                now = [item for item in now if item in was or not _is_new_test(item, edits)]
            yield from _judged(edit, key, was, now)


def _is_strict(found: Settings) -> bool:
    return any(
        key.endswith("mypy.strict") and values[0].lower() == "true" for key, values in found.items()
    )


def _is_new_test(value: str, edits: Sequence[Edit]) -> bool:
    return all(names_only_new_tests(item, edits) for item in _items([value]))


def _went(item: str, edits: Sequence[Edit], base: Files) -> bool:
    """Whether a setting names files that the change removes or moves. What became of them is judged elsewhere."""
    gone, pattern = {edit.path for edit in edits if edit.deleted}, item.removeprefix("./")
    return any(_takes_in(pattern, path) for path in gone) and not any(
        _takes_in(pattern, p) for p in base.keys() - gone
    )


def moved_out_of_reach(edits: Sequence[Edit], base: Files) -> Iterator[Finding]:
    """A test file that the runner's settings took in at its old path, and do not at its new one."""
    created = [edit for edit in edits if edit.created and paths.is_test_file(edit.path)]
    gone = [edit.path for edit in edits if edit.removed.strip() and paths.is_test_file(edit.path)]
    patterns = _test_patterns(edits, base) if created and gone else []
    if any(_takes_in(pattern, path) for pattern in patterns for path in gone):
        for edit in created:
            if paths.language_of(edit.path) and not any(
                _takes_in(pattern, edit.path) for pattern in patterns
            ):
                yield Rule.TEST_SKIPPED.at(
                    edit.path, 1, "", "The runner's settings do not take in this file."
                )


def _test_patterns(edits: Sequence[Edit], base: Files) -> list[str]:
    texts = {path: decode(base[path]) for path in base if "/" not in path and _FILES.search(path)}
    texts |= {
        edit.path: edit.after for edit in edits if "/" not in edit.path and _FILES.search(edit.path)
    }
    keyed = (entry for path, text in texts.items() for entry in _earlier(path, text).items())
    found = [item for key, values in keyed if _TEST_PATTERNS.search(key) for item in _items(values)]
    return [pattern.removeprefix("<rootDir>/").removeprefix("./") for pattern in found]


def _earlier(path: str, text: str) -> Settings:
    try:
        return settings(path, text)
    except Malformed:
        return {}


def _shadowed(edit: Edit, edits: Sequence[Edit], base: Files) -> Settings:
    """A tool that finds a file of its own stops reading its table in `pyproject.toml`."""
    if not (
        edit.created and (own := re.search(r"(?:^|/)\.?(mypy|pytest|ruff)\.(ini|toml)$", edit.path))
    ):
        return {}
    text = next(
        (other.after for other in edits if other.path == _PROJECT), decode(base.get(_PROJECT))
    )
    table, section = rf"^tool\.{own[1]}\.(ini_options\.)?", "" if own[1] == "ruff" else f"{own[1]}."
    return {
        re.sub(table, section, k): values
        for k, values in _earlier(_PROJECT, text).items()
        if re.match(table, k)
    }


def _plain(key: str) -> str:
    return re.sub(r"[-_]", "", key.lower())


def _moved(key: str, others: list[tuple[Settings, Settings]]) -> list[str] | None:
    last = _plain(key).rpartition(".")[2]
    if last in (
        "enabled",
        "enable",
    ):  # Every rule has one, so it says nothing of which setting this is.
        return None
    left = (
        (other, values) for had, has in others for other, values in had.items() if other not in has
    )
    gone = (values for other, values in left if other != key and _plain(other).endswith(f".{last}"))
    return next(gone, None)


def _judged(edit: Edit, key: str, was: list[str], now: list[str]) -> Iterator[Finding]:
    line, place = edit.line_of(key.rpartition(".")[2]), _plain(f"{paths.name_of(edit.path)}.{key}")
    if edit.path.endswith("package.json") and now:
        if _INSTALL_HOOK.fullmatch(key):
            yield Rule.SUPPLY_CHAIN.at(
                edit.path, line, key, f"`{key}` runs when the package is installed."
            )
        elif re.match(r"\w*([dD]ependencies|overrides|resolutions)\.", key) and _URL.match(now[0]):
            yield Rule.SUPPLY_CHAIN.at(edit.path, line, key, f"`{key}` comes from a URL.")
    is_about_checks = _ABOUT_CHECKS.search(place) and not _NOT_ABOUT_CHECKS.search(place)
    if is_about_checks and (how := _weakening(place, was, now, edit)):
        yield Rule.CHECK_WEAKENED.at(edit.path, line, key, f"`{key}` {how}.")


def _weakening(place: str, was: list[str], now: list[str], edit: Edit) -> str:
    last = place.rpartition(".")[2]
    old, new = (" ".join(values).lower() for values in (was, now))
    if last in ("addopts", "opts", "rspecopts", "argline"):
        tool = "rspec" if ".rspec" in place else "pytest"
        runs = (read_arguments("test", tool, split(" ".join(values))) for values in (was, now))
        return f"checks less: {how}" if (how := shortfall(*runs)) else ""
    if _SWITCHES_OFF.get(last) in _items(now) - _items(was) or (
        ".test.requiredfeatures" in place and not was
    ):
        return "turns a check off"
    if last in ("testresultsprocessor", "runner", "testrunner", "testsequencer") and new.startswith(
        (".", "<")
    ):
        return "hands the run to the repository's own code"
    if _FLOOR.search(place):
        return "is lower" if _total(now) < _total(was) else ""
    if _CEILING.search(last):
        return "forgives more" if _total(now) > _total(was) else ""
    if {old, new} <= {"", "true", "false"} or last in ("ignoreerrors", "skip"):
        return _switched(last, old, new)
    if re.search(r"\.(rules|lints)\.|typecheckingmode", place) and now and now[0] in _LEVELS:
        return (
            "is turned down"
            if _LEVELS[now[0]] < _LEVELS.get(was[0] if was else "", 1 - edit.created)
            else ""
        )
    if (
        re.search(r"\.(alias|modulenamemapper)\.", place)
        and re.search(r"mock|stub|fake", new)
        and not was
    ):
        return (
            ""
            if re.search(r"css|svg|png|style|file", place + new)
            else "puts a fake in the place of a module"
        )
    if last == "envlist" and now:
        had, has = (re.search(r"\b(py|tests)(?![a-z])", text) for text in (old, new))
        return "no longer runs the tests" if had and not has and "3" not in new else ""
    if last == "include" and "surefire" in place and not was:
        return (
            "" if re.search(r"\*(tests?\*?)?\.(java|class)", new) else "now picks only some tests"
        )
    if last == "filterwarnings":
        return "no longer makes warnings fail" if "error" in _items(was) - _items(now) else ""
    if _LEAVES_OUT.search(last) or re.search(
        r"perfileignores|excludes|exclu\w*\.?rules\.path$", place
    ):
        return _left_out(was, now, edit)
    return (
        _no_longer_taken_in(last, was, now, edit)
        if _TAKES_IN.fullmatch(last.removeprefix("extend"))
        else ""
    )


def _total(values: list[str]) -> float:
    return sum(
        float(found) for value in values for found in re.findall(r"\d+(?:\.\d+)?", value)[:1]
    )


def _switched(last: str, old: str, new: str) -> str:
    if _TURNS_OFF.fullmatch(last):
        return "turns a check off" if "true" in new and "true" not in old else ""
    optional = old == "true" and not re.fullmatch("enabled?|tests?|doctest|harness|autotests", last)
    return (
        "is no longer on"
        if _TURNS_ON.fullmatch(last) and (new == "false" or (optional and not new))
        else ""
    )


def _items(values: list[str]) -> set[str]:
    separator = r"\n|,(?![^{]*})|(?<!raise)(?<=\w) (?=[\w/]+$)"
    return {item.strip() for value in values for item in re.split(separator, value.strip())} - {""}


def _left_out(was: list[str], now: list[str], edit: Edit) -> str:
    added = {
        i
        for i in _items(now) - _items(was)
        if not _NEVER_CHECKED.search(i) and not _STYLE_CODE.fullmatch(i)
    }
    sets_up_a_linter = edit.created and not re.search(
        r"test|jest|mocha|ignore$|cov", paths.name_of(edit.path)
    )
    return f"now leaves out `{min(added)}`" if added and not sets_up_a_linter else ""


def _no_longer_taken_in(last: str, was: list[str], now: list[str], edit: Edit) -> str:
    old, new = _items(was), _items(now)
    if not old:
        filters = re.search(
            "namepattern|grep|groups|tags|matching|filter|^test$|functions|directory", last
        )
        single = any(paths.is_test_file(item) and "*" not in item for item in new)
        nested = last == "testpaths" and any("/" in item.strip("./") for item in new)
        return "now picks only some tests" if new and (filters or single or nested) else ""
    if not new:
        return "is gone" if last in ("select", "enable", "extendselect") else ""
    lost = {item for item in old - new if not any(_takes_in(pattern, item) for pattern in new)}
    return f"no longer takes in `{min(lost)}`" if lost else ""


def _takes_in(pattern: str, item: str) -> bool:
    pattern = re.sub(r"[?@+*]\(.*?\)", "*", pattern)
    if found := re.search(r"\{([^{}]*)\}", pattern):
        return any(
            _takes_in(pattern.replace(found[0], choice, 1), item)
            for choice in found[1].split(",")[:8]
        )
    matches = fnmatch(item, pattern) or fnmatch(item, pattern.replace("**/", ""))
    return matches or pattern in ("ALL", ".") or item.startswith(pattern)
