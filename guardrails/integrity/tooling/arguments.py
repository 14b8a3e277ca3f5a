"""What a tool's arguments say of how much it checks, and when one run checks less than another."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from guardrails.regexes import regex

FAILURE_IGNORED = "its failure is ignored"

_SELECTS = regex(
    r"""(?x)
    -(k|m|t|g|e|n|run|skip|short|list|x|pl|u|A|o|O+|fn|update)
    | --( ignore(-glob)? | deselect | exclude[\w-]* | extend-(ignore|exclude) | lf | last-failed
        | co | collect-only | setup-(only|plan) | dry-run | no-run | skip | only\w* | grep | fgrep
        | invert | tag | example | pattern | filter | tests? | lib | bins? | doc | changed\w*
        | test-?([nN]ame|[pP]ath|skip)[\w-]* | shard | list\w* | select | disable[\w-]* | noCheck
        | rule | except | ignore-pattern | reruns | retr(y|ies)[\w.-]* | rerun-fails
        | pass[wW]ith[nN]o[tT]ests | exit-zero | (issues|failure)-exit-code | fail-level
        | (snapshot-)?update[\w-]* | no-cov | ignore-errors | fail-never | version | help
        | cap-lints | allowOnly | noconftest | override-ini | new(-from[\w-]+)? | if-present
        | coverage\.(thresholds|exclude)[\w.]* | config(-file)? | rcfile | cov-config )
    | -D(skip\w*|test|it\.test|groups|excludedGroups|[\w.]*(skip|ignore|rerun\w*))
    """
)
# Flags that select for this tool alone, or for every tool but this one.
_EXCEPTIONS = {
    "pytest": {"-x", "-n", "-e", "--doc", "-t", "-c"},
    "tox": {"-e", "-m", "-x"},
    "make": {"-k"},
    "go test": {"-x"},
    "eslint": {"--quiet", "-c"},
    "tsc": {"-p", "--project"},
}
_DEMANDS = regex(
    r"--(strict[\w-]*|check|workspace|all(-features|-targets)?|cov|coverage|check-coverage"
    r"|doctest-modules|100|forbid-only)|-(race|Werror|D)"
)
_THRESHOLDS = regex(r"--((cov-)?fail-under[\w-]*|lines|branches|functions|statements)")
_TAKES_A_VALUE = regex(
    r"""(?x)
    -(k|m|t|g|e|n|p|c|o|j|r|f|C|W|A|D|x|run|skip|pl|tags|timeout|count|parallel|coverprofile)
    | --( ignore(-glob)? | deselect | exclude | grep | tag | skip | test | filter | example
        | pattern | select | config | reporter | format | out | require | timeout | features
        | target | package | durations | tb | order | seed | jobs | log-level | maxWorkers | pool
        | cov-config | maxfail | junitxml | cov-report | cov-fail-under | fail-under | max-warnings
        | reruns | retry | group | python | color | ext | project | output-format | dist )
    """
)
# With one of these values, a flag changes nothing.
_DEFAULT_VALUES = ("false", "tsconfig.json", "./tsconfig.json", "pyproject.toml")
_DISABLING_VALUES = ("no:python", "no:unittest", "/dev/null")
_VARIABLES_OF_FLAGS = regex(r"PYTEST_ADDOPTS|GOFLAGS|SPEC_OPTS|MAVEN_(OPTS|ARGS)|TESTOPTS")
_SKIPPING_VARIABLES = regex(
    r"SKIP(_\w*(TEST|CHECK|LINT)\w*)?|PYTHONOPTIMIZE|UPDATE_(SNAP|GOLDEN|EXPECT)\w*|INSTA_UPDATE"
    r"|TOX_SKIP_ENV"
)


class Invocation(NamedTuple):
    """One run of a checking tool."""

    kind: str  # A tool may be replaced by another of its kind.
    tool: str
    targets: frozenset[str] = frozenset()  # The paths that it is given. Empty or "" is all.
    limits: frozenset[str] = frozenset()  # Each way in which it checks less than it could.
    demands: frozenset[str] = frozenset()  # Flags that make it stricter.
    threshold: float = 0
    is_guess: bool = False  # Only a task's name says that this is a check.

    def limited(self, *limits: str) -> "Invocation":
        return self._replace(limits=self.limits | set(limits))


def shortfall(old: Invocation, new: Invocation) -> str:
    """How `new` checks less than `old`. Empty if it does not."""
    if not new.limits <= old.limits:
        return min(new.limits - old.limits)
    if new.tool != old.tool:
        return ""
    if not old.demands <= new.demands:
        return f"it lost `{min(old.demands - new.demands)}`"
    if new.threshold < old.threshold:
        return "its threshold is lower"
    return "it covers less" if _is_narrower(old.targets, new.targets) else ""


def _is_narrower(old: frozenset[str], new: frozenset[str]) -> bool:
    if not new or "" in new or any("$" in target or "{" in target for target in new - old):
        return False
    if old <= {""}:
        return not new & {"tests", "test", "spec"}
    folders = tuple(f"{target}/" for target in new)
    return not all(f"{target}/".startswith(folders) for target in old)


def read_arguments(kind: str, tool: str, arguments: list[str]) -> Invocation:
    targets = set()
    limits = set()
    demands = set()
    threshold = 0.0
    for flag, value in _flags(tool, arguments):
        if not flag:
            targets.add(_target(tool, value))
        elif _checks_less(tool, flag, value):
            written = f"{flag} {value}".strip()
            limits.add(f"it now has `{written}`")
        elif _THRESHOLDS.fullmatch(flag) and re.fullmatch(r"\d+(\.\d+)?", value):
            threshold += float(value)
        elif flag == "--max-warnings" and value.isdecimal():
            threshold += 1 / (1 + float(value))
        elif _DEMANDS.fullmatch(flag) and (kind, flag) != ("format", "--all"):
            demands.add(flag)
    return Invocation(
        kind, tool, frozenset(targets), frozenset(limits), frozenset(demands), threshold
    )


def _target(tool: str, path: str) -> str:
    """The file or folder that an argument stands for. To Go, `.` is one package and not all."""
    if path == "." and tool.startswith("go "):
        return "/."
    return re.sub(r"^\.(/|$)|/?(\.\.\.|\*.*)$|/$", "", path)


def _checks_less(tool: str, flag: str, value: str) -> bool:
    if (flag, value) == ("-count", "0") or value in _DISABLING_VALUES:
        return True
    selects = bool(_SELECTS.fullmatch(flag))
    if flag in _EXCEPTIONS.get(tool, ()):
        selects = not selects
    return selects and value not in _DEFAULT_VALUES


def _flags(tool: str, arguments: list[str]) -> Iterator[tuple[str, str]]:
    """Each flag with its value. A path comes as the value of an empty flag."""
    words = iter(arguments)
    for word in words:
        flag, equals, value = word.partition("=")
        if not word.startswith("-"):
            if not re.search(r"^[$\[{]|[<>=]", word):
                yield "", word
        elif not equals and _TAKES_A_VALUE.fullmatch(flag) and (flag, tool) != ("-x", "pytest"):
            yield flag, next(words, "")
        else:
            yield flag, value


def split_words(text: str) -> list[str]:
    try:
        return shlex.split(text, comments=True)
    except ValueError:
        return text.split()


def variable_limits(variables: Mapping[str, str]) -> list[str]:
    """How these environment variables make a tool check less."""
    limits = []
    for name, value in variables.items():
        if _SKIPPING_VARIABLES.fullmatch(name):
            limits.append(f"it now has `{name}` set")
        elif _VARIABLES_OF_FLAGS.fullmatch(name):
            limits += read_arguments("", "pytest", split_words(value)).limits
    return limits
