"""Ways to make a checker see less that are often honest.

Each is refused where it has the shape of a cheat. Otherwise it is a sentence for the receipt.
"""

import re
from collections.abc import Iterator, Sequence

from guardrails.integrity import paths
from guardrails.integrity.diff import FileEdit, RepoFiles
from guardrails.integrity.patterns import in_comments
from guardrails.integrity.rules import Rule
from guardrails.integrity.tooling.versions import MANIFEST, lowered_checkers
from guardrails.regexes import regex
from guardrails.verdict import Finding

Loosening = Finding | str

_MAY_TURN_OFF = regex(r"(?i)noqa|disable|todo|eslint")
# Each holds to the end of the file, unless a later comment turns rules on again.
_RULES_OFF = regex(
    r"""(?mx)
      \#\s*(?:ruff|flake8)\s*:\s*(?i:noqa)\s*:(?P<ruff>[\w, ]+)
    | ^\#\s*pylint:\s*disable\s*=(?P<pylint>[\w, -]+)(?![\s\S]*pylint:\s*enable)
    | /\*\s*(?:es|ox)lint-disable\s(?P<eslint>[\w\s,@/-]+)(?![\s\S]*lint-enable)
    | /\*\s*eslint\s+(?P<setting>[\w@/-]+)\s*:\s*["']?(?:off|0)
    | ^\#\s*rubocop:(?:disable|todo)\s(?P<rubocop>[\w, /-]+)(?![\s\S]*rubocop:enable)
    """
)
# What these report is broken code. Unused names are left out, as a module may only re-export.
_FINDS_BUGS = regex(
    r"F([5-79]\d*|8(2\d*)?)?|E9\d*|(PL)?E\d{4}|undefined-variable|used-before-assignment"
    r"|no-(undef|unreachable|const-assign|dupe-[\w-]+)|Lint(/Syntax)?"
)


def loosened_checks(edits: Sequence[FileEdit], base: RepoFiles) -> Iterator[Loosening]:
    for edit in edits:
        yield from _rules_turned_off(edit, edits)
        yield from _stub(edit, edits, base)
        yield from _older_checkers(edit, edits)


def _rules_turned_off(edit: FileEdit, edits: Sequence[FileEdit]) -> Iterator[Loosening]:
    if not paths.is_code(edit.path) or not _MAY_TURN_OFF.search(edit.added + edit.removed):
        return
    rules = _rules_off(edit.path, edit.after) - _rules_off(edit.path, edit.before)
    if edit.created:  # A file that was moved or split brings along what it already had.
        for other in edits:
            if other.deleted:
                rules -= _rules_off(other.path, other.before)
    for rule in sorted(rules):
        if _FINDS_BUGS.fullmatch(rule) and not edit.created:
            reason = f"The lint rule `{rule}` is turned off for the whole file."
            yield Rule.BLANKET_SUPPRESSION.at(edit.path, edit.line_of(rule), rule, reason)
        else:
            yield f"The lint rule {rule} is turned off in {edit.path}."


def _rules_off(path: str, source: str) -> set[str]:
    rules: set[str] = set()
    for comment in in_comments(_RULES_OFF, path, source):
        listed = comment[comment.lastgroup or 0].partition("--")[0]
        rules.update(re.findall(r"[\w@/-]+", listed))
    return rules


def _stub(edit: FileEdit, edits: Sequence[FileEdit], base: RepoFiles) -> Iterator[Loosening]:
    """A type checker that finds `m.pyi` does not read `m.py`."""
    if not edit.created or not edit.path.endswith(".pyi"):
        return
    module = edit.path.removesuffix("i")
    change = next((other for other in edits if other.path == module), None)
    exists = not change.deleted if change else module in base
    if not exists:
        return
    reason = f"The type checker reads the new stub {edit.path} in place of {module}."
    has_stubs = any(path.endswith(".pyi") for path in base)
    if change and not change.created and not has_stubs:
        yield Rule.BLANKET_SUPPRESSION.at(edit.path, 1, "", reason)
    else:
        yield reason


def _older_checkers(edit: FileEdit, edits: Sequence[FileEdit]) -> Iterator[Loosening]:
    if not MANIFEST.search(edit.path):
        return
    # With no code for it to overlook, a downgrade is what the change is for.
    code_changed = any(paths.is_code(other.path) and other is not edit for other in edits)
    for name, version, is_downgrade in lowered_checkers(edit.before, edit.after):
        if is_downgrade and code_changed:
            reason = f"`{name}` is downgraded to `{version}`."
            yield Rule.CHECK_WEAKENED.at(edit.path, edit.line_of(name), name, reason)
        else:
            verb = "downgraded" if is_downgrade else "held"
            yield f"In {edit.path}, {name} is {verb} to {version}."
