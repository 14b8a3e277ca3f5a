"""A workflow's matrices must keep their legs, and a gathering job the jobs that it waits for."""

import re
from collections.abc import Iterator
from itertools import islice

from guardrails.ci.tree import Fields, items, string, strings, table
from guardrails.integrity.tooling.formats import flattened

EXCUSING_FLAG = re.compile(r"\$\{\{ *matrix\.([\w-]+)( == true| \|\| false)? *\}\}")


def lost_legs(before: Fields, after: Fields, *, may_retire: bool) -> Iterator[tuple[str, str]]:
    """Each `job.axis` that covers less, with one value that it lost.

    With `may_retire`, versions older than all that remain may go.
    """
    old_axes = _axes(before)
    new_axes = _axes(after)
    for key in old_axes.keys() & new_axes.keys():
        was = old_axes[key]
        now = new_axes[key]
        if key.endswith(".exclude"):
            if len(now) > len(was):
                yield key, min(now - was)
            continue
        lost = was - now
        if key.endswith(".needs"):
            lost &= table(after, "jobs").keys()
        retired = _retired(lost, now) if may_retire else 0
        if lost and (len(now) + retired < len(was) or _is_poor_trade(was, now)):
            yield key, min(lost)


def _retired(lost: set[str], remaining: set[str]) -> int:
    oldest = min(filter(None, map(_version, remaining)), default=[])
    return sum([] < _version(leg) < oldest for leg in lost)


def _is_poor_trade(was: set[str], now: set[str]) -> bool:
    """Whether there are as many legs as before, but without a system or the newest version."""
    if _systems(was) - _systems(now):
        return True
    are_versions = all(re.fullmatch(r"[\d.]+x?", leg) for leg in was | now)
    return are_versions and max(map(_version, now), default=[]) < max(map(_version, was))


def _systems(legs: set[str]) -> set[str]:
    return set(re.findall("windows|macos", " ".join(legs).lower()))


def _version(leg: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d{1,9}", leg)]


def _axes(workflow: Fields) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for name, job in table(workflow, "jobs").items():
        found[f"{name}.exclude"] = set()
        for axis, legs in _required_legs(job).items():
            found[f"{name}.{axis}"] = set(map(_as_text, legs))
        if "always()" in string(job, "if"):
            found[f"{name}.needs"] = set(strings(job, "needs"))
    return found


def _as_text(leg: object) -> str:
    return " ".join(value for _, value in islice(flattened(leg, ""), 100))


def _required_legs(job: object) -> dict[str, list[object]]:
    """The matrix, without the legs that may fail."""
    matrix = table(job, "strategy", "matrix")
    flags = _excusing_flags(job)
    if any(set(strings(matrix, flag)) - {"false"} for flag in flags):
        return {axis: [] for axis in matrix}
    excused = [table(leg) for leg in items(matrix, "include") if _sets_any(leg, flags)]
    # An entry that names no new value adds its flag to legs that exist.
    marks = [leg for leg in excused if _names_no_new_value(leg, matrix)]
    required = {}
    for axis in matrix:
        optional = [*excused, *(mark.get(axis) for mark in marks)]
        required[axis] = [leg for leg in items(matrix, axis) if leg not in optional]
    return required


def _excusing_flags(job: object) -> list[str]:
    """The matrix values on which `continue-on-error` depends."""
    holders = [job, *items(job, "steps")]
    matches = [EXCUSING_FLAG.fullmatch(string(holder, "continue-on-error")) for holder in holders]
    return [match[1] for match in matches if match]


def _sets_any(leg: object, flags: list[str]) -> bool:
    return any(table(leg).get(flag, "false") != "false" for flag in flags)


def _names_no_new_value(leg: Fields, matrix: Fields) -> bool:
    return all(leg[axis] in items(matrix, axis) for axis in leg.keys() & matrix.keys())
