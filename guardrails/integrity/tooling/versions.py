"""Which versions of test runners, linters and type checkers a manifest allows."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from guardrails.ci.tools import TOOLS
from guardrails.regexes import regex

MANIFEST = regex(
    r"(requirements|constraints)[\w./-]*\.(txt|in)$|\.gemspec$"
    r"|(^|/)(pyproject\.toml|setup\.(py|cfg)|Pipfile|tox\.ini|package\.json|Gemfile"
    r"|\.pre-commit-config\.yaml)$"
)

_ALSO_BUILD_OR_RUN = frozenset(
    {"python", "node", "bun", "deno", "next", "react-scripts", "go", "cargo", "mvn", "gradle"}
    | {"rails", "rake", "dotnet", "swift", "mix", "bazel"}
)
_PROGRAMS = {tool.program for tool in TOOLS if tool.kind != "build"}
_CHECKERS = sorted(_PROGRAMS - _ALSO_BUILD_OR_RUN | {"typescript"})  # The package of `tsc`.

_BOUND = r"(?:[=~<>!]=|~>|[<>^~])? ?v?\d+(?:\.[\dx*]+)*"
_BOUNDS = rf"""{_BOUND}(?:["', ]+{_BOUND})*"""
_AFTER_A_NAME = (
    r"""(?:\[[\w,-]*\])?(?: ?(?=[=~<>!])|["']? ?[:=,] ?["'])"""  # A requirement, or a key.
    r"|[\w.-]*\n\s*rev: [\"']?"  # The repository of a pre-commit hook.
)
_ANY = (math.inf,)

_Version = tuple[float, ...]


class Lowered(NamedTuple):
    name: str
    version: str  # As the manifest now has it.
    is_downgrade: bool  # No version that was allowed still is. Otherwise it only has a lower cap.


class _Range(NamedTuple):
    highest: _Version
    lowest: _Version
    text: str


def lowered_checkers(before: str, after: str) -> Iterator[Lowered]:
    """The checkers whose newest allowed version is older than it was."""
    for name in _CHECKERS:
        if name not in before or not re.search(rf"\b{name}\b", before):
            continue
        now = max(_ranges(name, after), default=None)
        was = max(_ranges(name, before), default=_Range(_ANY, (), ""))
        if now and now.highest < was.highest:
            yield Lowered(name, now.text, is_downgrade=now.highest < was.lowest)


def _ranges(name: str, manifest: str) -> Iterator[_Range]:
    """One for each place that asks for the package, as each platform may have its own."""
    start = r"(?:(?<![\w@.-])(?<!@types/)|(?<=mirrors-))"
    for text in re.findall(rf"{start}{name}(?:{_AFTER_A_NAME})({_BOUNDS})", manifest):
        bounds = re.findall(_BOUND, text)
        floors = [_version(bound) for bound in bounds if not bound.startswith(("<", "!"))]
        yield _Range(min(map(_highest, bounds)), max(floors, default=()), text)


def _highest(bound: str) -> _Version:
    numbers = _numbers(bound)
    if bound.startswith((">", "!")):
        return _ANY
    if bound.startswith(("~=", "~>")):
        return (*numbers[:-1], math.inf)
    if bound.startswith("^") and numbers[0]:
        return (numbers[0], math.inf)
    if bound.startswith(("^", "~")) or bound.endswith(("*", "x")):
        return (*numbers[:2], math.inf)
    if bound.startswith("<") and not bound.startswith("<="):
        return (*_version(bound)[:-1], -1)
    return _version(bound)


def _version(bound: str) -> _Version:
    """Of one length, so that 1.10 is 1.10.0."""
    return (*_numbers(bound), 0, 0, 0, 0)[:5]


def _numbers(bound: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,18}", bound)]
