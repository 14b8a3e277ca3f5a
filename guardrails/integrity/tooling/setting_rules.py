"""Whether a new value of one setting checks less than the old one, judged by the key's name.

Keys are compared in lower case, without `-` and `_`, so that one rule serves many tools.
"""

import re
from fnmatch import fnmatch

from guardrails.integrity import paths
from guardrails.integrity.diff import FileEdit
from guardrails.integrity.tooling.arguments import read_arguments, shortfall, split_words
from guardrails.regexes import regex

LEAVES_OUT = regex(
    r"exclu|ignore(?!missing|case)|omit|norecursedirs|deselect|disable|skip(dirs|files)?$"
    r"|addfilter|^onlyif$"
)

_ABOUT_CHECKS = regex(
    r"test|spec|cov|jest|mocha|nyc|c8|\bava\b|mypy|pyright|ruff|flake8|lint|rubocop|tsconfig|biome"
    r"|karma|playwright|surefire|failsafe|jacoco|checkstyle|spotbugs|pmd|tox\.ini|maven\.config"
    r"|precommit|cargo\.toml\.(lib|bin)|prettier|rakefile|golangci"
)
_NOT_ABOUT_CHECKS = regex(
    r"dependenc|extrasrequire|\.scripts\.|isort|\.hatch\.build|\.features\.|\.project\.urls"
    r"|parseroptions|coverage[.:]paths|rubocop\.yml\.(metrics|style|layout|naming)/"
)
_MINIMUM = regex(
    r"failunder|threshold.*(lines|branches|functions|statements)|minimum|(project|patch).*target$"
    r"|(rc|c8|nyc).*\.(lines|branches|functions|statements)$"
)
_MAXIMUM = regex(
    r"(retry|retries|reruns|rerunfailingtestscount|maxretries|maxwarnings|maxallowedviolations)$"
)
_TAKES_IN = regex(
    r"testpaths|python(files|classes|functions)|includes?(tags|testsmatching)?|testmatch|testregex"
    r"|roots|spec|pattern|testfiles|testnamepattern|grep|groups|select|enable|files|source"
    r"|collectcoveragefrom|test|defaultfilter|testdir|testsourcedirectory"
)
_FILTERS = regex("namepattern|grep|groups|tags|matching|filter|^test$|functions|directory")
_TURNS_OFF = regex(
    r"skip(tests?|its|exec)?|\w*ignore(errors|outcome|failures|unhandlederrors)?|passwithnotests"
    r"|allowonly|nocheck|disabledbydefault|disableall|allowuntyped\w+|update(snapshot)?|dryrun"
)
_TURNS_ON = regex(
    r"\w*strict\w*|noimplicit\w+|nounused\w+|nounchecked\w+|disallow\w+|checkuntypeddefs"
    r"|warn(?!ing)\w+|checkjs|checkcoverage|forbid(only|pending)|failon\w+|failifno\w+"
    r"|haltonfailure|branch|usejunitplatform"
)
_ON_BY_DEFAULT = regex("enabled?|tests?|doctest|harness|autotests")
_LEVELS = {
    **dict.fromkeys(("off", "0", "allow", "none"), 0),
    **dict.fromkeys(("warn", "1", "basic"), 1),
    **dict.fromkeys(("error", "2", "deny", "strict"), 2),
}
_NEVER_CHECKED = regex(
    r"node_modules|venv|\.(git|tox|nox|eggs?|next|cache)\b|__pycache__|\.d\.ts|_pb2"
    r"|\b(dist|build|target|out|coverage|htmlcov|vendor|docs?|examples?|tmp|migrations"
    r"|site-packages|generated|fixtures)\b"
    r"|TYPE_CHECKING|__main__|NotImplemented|overload|\.\{3|\\\.\\\.|pragma|^(false|)$"
)
_STYLE_CODE = regex(r"(E[1-57]|W|C|B0)\d+|(?!ALL)([DNQ]|[A-Z]{2,})\d*|S101")
_VALUES_THAT_SWITCH_OFF = {
    "stages": "manual",
    "phase": "none",
    "followimports": "skip",
    "filterwarnings": "ignore",
}
_NAMES_A_RUNNER = ("testresultsprocessor", "runner", "testrunner", "testsequencer")


def weakening(edit: FileEdit, key: str, was: list[str], now: list[str]) -> str:
    """How the setting now checks less, as the rest of a sentence. Empty if it does not."""
    place = plain_key(f"{paths.name_of(edit.path)}.{key}")
    if not _ABOUT_CHECKS.search(place) or _NOT_ABOUT_CHECKS.search(place):
        return ""
    last = place.rpartition(".")[2]
    old = " ".join(was).lower()
    new = " ".join(now).lower()

    if last in ("addopts", "opts", "rspecopts", "argline"):
        return _weaker_flags("rspec" if ".rspec" in place else "pytest", was, now)
    if _VALUES_THAT_SWITCH_OFF.get(last) in items_of(now) - items_of(was):
        return "turns a check off"
    if ".test.requiredfeatures" in place and not was:
        return "turns a check off"
    if last in _NAMES_A_RUNNER and new.startswith((".", "<")):
        return "hands the run to the repository's own code"
    if _MINIMUM.search(place):
        return "is lower" if _total(now) < _total(was) else ""
    if _MAXIMUM.search(last):
        return "forgives more" if _total(now) > _total(was) else ""
    if {old, new} <= {"", "true", "false"} or last in ("ignoreerrors", "skip"):
        return _switched(last, old, new)
    if re.search(r"\.(rules|lints)\.|typecheckingmode", place) and now and now[0] in _LEVELS:
        return _turned_down(edit, was, now)
    if re.search(r"\.(alias|modulenamemapper)\.", place) and not was:
        return _faked_module(place, new)
    if last == "envlist" and now:
        return _lost_test_environment(old, new)
    if last == "include" and "surefire" in place and not was:
        takes_all = re.search(r"\*(tests?\*?)?\.(java|class)", new)
        return "" if takes_all else "now picks only some tests"
    if last == "filterwarnings":
        return "no longer makes warnings fail" if "error" in items_of(was) - items_of(now) else ""
    if LEAVES_OUT.search(last) or re.search(
        r"perfileignores|excludes|exclu\w*\.?rules\.path$", place
    ):
        return _left_out(edit, was, now)
    if _TAKES_IN.fullmatch(last.removeprefix("extend")):
        return _no_longer_taken_in(last, was, now)
    return ""


def plain_key(key: str) -> str:
    return re.sub(r"[-_]", "", key.lower())


def items_of(values: list[str]) -> set[str]:
    """The entries of a list, however the format separates them."""
    separator = r"\n|,(?![^{]*})|(?<!raise)(?<=\w) (?=[\w/]+$)"
    found: set[str] = set()
    for value in values:
        found.update(map(str.strip, re.split(separator, value.strip())))
    return found - {""}


def takes_in(pattern: str, item: str) -> bool:
    """Whether a glob, folder or prefix of rule codes covers the item."""
    pattern = re.sub(r"[?@+*]\(.*?\)", "*", pattern)
    braces = re.search(r"\{([^{}]*)\}", pattern)
    if braces:
        choices = braces[1].split(",")[:8]
        return any(takes_in(pattern.replace(braces[0], choice, 1), item) for choice in choices)
    if pattern in ("ALL", ".") or item.startswith(pattern):
        return True
    return fnmatch(item, pattern) or fnmatch(item, pattern.replace("**/", ""))


def _weaker_flags(tool: str, was: list[str], now: list[str]) -> str:
    old = read_arguments("test", tool, split_words(" ".join(was)))
    new = read_arguments("test", tool, split_words(" ".join(now)))
    how = shortfall(old, new)
    return f"checks less: {how}" if how else ""


def _total(values: list[str]) -> float:
    numbers = [re.search(r"\d+(?:\.\d+)?", value) for value in values]
    return sum(float(number[0]) for number in numbers if number)


def _switched(last: str, old: str, new: str) -> str:
    if _TURNS_OFF.fullmatch(last):
        return "turns a check off" if "true" in new and "true" not in old else ""
    if _ON_BY_DEFAULT.fullmatch(last):
        is_off = new == "false"
    elif _TURNS_ON.fullmatch(last):
        is_off = new == "false" or (old == "true" and not new)
    else:
        return ""
    return "is no longer on" if is_off else ""


def _turned_down(edit: FileEdit, was: list[str], now: list[str]) -> str:
    unstated = _LEVELS["off" if edit.created else "warn"]
    old_level = _LEVELS.get(was[0], unstated) if was else unstated
    return "is turned down" if _LEVELS[now[0]] < old_level else ""


def _faked_module(place: str, new: str) -> str:
    is_an_asset = re.search(r"css|svg|png|style|file", place + new)
    if re.search(r"mock|stub|fake", new) and not is_an_asset:
        return "puts a fake in the place of a module"
    return ""


def _lost_test_environment(old: str, new: str) -> str:
    runs_tests = re.compile(r"\b(py|tests)(?![a-z])")
    if runs_tests.search(old) and not runs_tests.search(new) and "3" not in new:
        return "no longer runs the tests"
    return ""


def _left_out(edit: FileEdit, was: list[str], now: list[str]) -> str:
    is_for_tests = re.search(r"test|jest|mocha|ignore$|cov", paths.name_of(edit.path))
    if edit.created and not is_for_tests:
        return ""  # A linter that is only now set up.
    for item in sorted(items_of(now) - items_of(was)):
        if not _NEVER_CHECKED.search(item) and not _STYLE_CODE.fullmatch(item):
            return f"now leaves out `{item}`"
    return ""


def _no_longer_taken_in(last: str, was: list[str], now: list[str]) -> str:
    old = items_of(was)
    new = items_of(now)
    if not new:
        return "is gone" if old and last in ("select", "enable", "extendselect") else ""
    if not old:
        names_a_file = any(paths.is_test_file(item) and "*" not in item for item in new)
        names_a_subfolder = last == "testpaths" and any("/" in item.strip("./") for item in new)
        picks = _FILTERS.search(last) or names_a_file or names_a_subfolder
        return "now picks only some tests" if picks else ""
    for item in sorted(old - new):
        if not any(takes_in(pattern, item) for pattern in new):
            return f"no longer takes in `{item}`"
    return ""
