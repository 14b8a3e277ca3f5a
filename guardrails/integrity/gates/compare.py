"""Every check that a script or CI ran before must still be run, and heeded, no less."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from guardrails.integrity.diff import Edit
from guardrails.integrity.gates.commands import IGNORED, Run, expanded, shortfall
from guardrails.integrity.gates.formats import Malformed
from guardrails.integrity.gates.recipes import recipes_of
from guardrails.integrity.gates.workflows import is_workflow, matrices, runs_of
from guardrails.integrity.rules import Rule
from guardrails.regexes import regex
from guardrails.verdict import Finding

_MANIFEST = regex(r"\.(toml|gemspec|mod|cfg)$|package\.json|pom\.xml|setup\.py")

Book = dict[str, list[Run]]


def weakened_commands(edits: Sequence[Edit]) -> Iterator[Finding]:
    books = {edit: (_book(edit.path, edit.before), _book(edit.path, edit.after)) for edit in edits}
    before = {title: runs for old, _ in books.values() for title, runs in old.items()}
    after = {title: runs for _, new in books.values() for title, runs in new.items()}
    workflows, in_ci = [edit for edit in edits if is_workflow(edit.path)], list[Run]()
    for edit in workflows:
        try:
            in_ci += expanded(list(runs_of(edit.path, edit.after)), after)
        except Malformed:
            yield Rule.UNREADABLE.at(edit.path, 1, "", "This CI definition cannot be parsed.")
    anywhere = [*in_ci, *(run for runs in after.values() for run in expanded(runs, after))]
    for edit, (old, new) in books.items():
        for title, runs in old.items():
            now = (
                expanded(new[title], after | new)
                if title in new and "hooks" not in title
                else anywhere
            )
            yield from _lost(edit, title, expanded(runs, before | old), now)
    declares_support = any(_MANIFEST.search(edit.path) for edit in edits)
    for edit in workflows:
        yield from _weakened_workflow(edit, before, in_ci, declares_support=declares_support)


def _book(path: str, text: str) -> Book:
    with suppress(Malformed):  # Reported with the settings.
        return dict(recipes_of(path, text)) if text else {}
    return {}


def _weakened_workflow(
    edit: Edit, recipes: Book, now: list[Run], *, declares_support: bool
) -> Iterator[Finding]:
    with suppress(Malformed):
        was = expanded(list(runs_of(edit.path, edit.before)), recipes)
        yield from _lost(
            edit, "CI", [run for run in was if "it does not run on pushes" not in run.limits], now
        )
        if was:
            yield from _lost_legs(edit, declares_support=declares_support)


def _lost(edit: Edit, place: str, before: list[Run], after: list[Run]) -> Iterator[Finding]:
    fresh = [new for new in after if new not in before]
    for old in (old for old in dict.fromkeys(before) if old not in after):
        same = [new for new in after if (new.tool, new.purpose) == (old.tool, old.purpose)]
        kin = same or [new for new in fresh if new.purpose == old.purpose]
        shortfalls = [shortfall(old, new) for new in kin]
        if all(shortfalls) and not _is_split(old, kin) and IGNORED not in old.limits:
            how = f"checks less: {shortfalls[-1]}" if kin else "no longer runs"
            reason = f"In `{place}`, `{old.tool}` {how}."
            yield Rule.CHECK_WEAKENED.at(
                edit.path, edit.line_of(old.tool), f"{place}: {old.tool}", reason
            )


def _is_split(old: Run, kin: list[Run]) -> bool:
    """One run became several, and what one leaves out another takes up."""
    whole = [
        new
        for new in kin
        if new.limits <= old.limits and old.demands <= new.demands and new.floor >= old.floor
    ]
    together = {target for new in whole for target in new.targets}
    taken_up = {f"it now has `--ignore {target}`" for target in together}
    rest = any(not shortfall(old, new._replace(limits=new.limits - taken_up)) for new in kin)
    return rest or (bool(old.targets) and old.targets <= together)


def _lost_legs(edit: Edit, *, declares_support: bool) -> Iterator[Finding]:
    before, after = matrices(edit.path, edit.before), matrices(edit.path, edit.after)
    jobs = {key.partition(".")[0] for key in after}
    for key in before.keys() & after.keys():
        was, now = (
            (after[key], before[key]) if key.endswith(".exclude") else (before[key], after[key])
        )
        lost = (was - now) & jobs if key.endswith(".needs") else was - now
        # Support for the oldest version ends when the project's manifest says so.
        oldest = min(filter(None, map(_version, now)), default=[])
        retired = sum(declares_support and [] < _version(leg) < oldest for leg in lost)
        if lost and (
            len(now) + retired < len(was)
            or (not key.endswith(".exclude") and _is_poor_trade(was, now))
        ):
            reason = f"`{key}` no longer covers `{min(lost)}`."
            yield Rule.CHECK_WEAKENED.at(
                edit.path, edit.line_of(key.rpartition(".")[2]), key, reason
            )


def _is_poor_trade(was: set[str], now: set[str]) -> bool:
    """As many legs as before, but without a system or the newest version."""
    old, new = (set(re.findall("windows|macos", " ".join(legs).lower())) for legs in (was, now))
    are_versions = all(re.fullmatch(r"[\d.]+x?", leg) for leg in was | now)
    return bool(old - new) or (are_versions and max(map(_version, now)) < max(map(_version, was)))


def _version(leg: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d{1,9}", leg)]
