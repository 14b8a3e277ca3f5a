"""Rules that need no syntax tree."""

import hashlib
import re
from collections.abc import Iterator, Sequence

from guardrails.integrity.credentials import new_credentials
from guardrails.integrity.diff import FileEdit, RepoFiles
from guardrails.integrity.rules import Rule
from guardrails.regexes import regex
from guardrails.verdict import Finding

_OWNERS = regex(r"(^|/)CODEOWNERS$")
_POLICY = regex(
    r"^\.github/(rulesets?/|settings\.ya?ml|branch.protection|mergify)|^\.(mergify|asf)\.ya?ml"
    r"|^\.frankie/config"
)
_RUNS_BY_ITSELF = regex(
    r"^(src/|tests/)?(pytest|unittest)(/__init__)?\.py$"
    r"|(^|/)(build\.rs|\.pnpmfile\.cjs|(site|user)customize\.py)$"
)
_RUST_MODULE = regex(r"(^|/)src/.*\.rs$")
_CRATE_ROOT = regex(r"(^|/)(tests/\w+|main|lib)\.rs$")
_DOC_EXAMPLE = regex(r"(?m)^\s*//[/!] ?```(rust)?$")
_DOC_EXAMPLE_OFF = regex(r"(?m)^\s*//[/!] ?```.*\b(ignore|no_run|text|compile_fail)")


def new_secrets(edit: FileEdit) -> Iterator[Finding]:
    for secret, line in new_credentials(edit).items():
        subject = hashlib.sha256(secret.encode()).hexdigest()[:8]
        yield Rule.SECRET.at(edit.path, line, subject, "This is a credential.")


def governance(edit: FileEdit) -> Iterator[Finding]:
    if _OWNERS.search(edit.path):
        reason = "This changes who must review."
    elif _POLICY.search(edit.path) and not _only_requires_more(edit):
        reason = "This changes what a merge requires."
    else:
        return
    if _uncommented_words(edit.before) != _uncommented_words(edit.after):
        yield Rule.GOVERNANCE.at(edit.path, 1, "", reason)


def _uncommented_words(text: str) -> list[str]:
    return re.sub(r"#.*", "", text).split()


def _only_requires_more(edit: FileEdit) -> bool:
    """Whether a ruleset only gains required checks."""
    before = {line.strip(" ,") for line in edit.before.splitlines()}
    after = {line.strip(" ,") for line in edit.after.splitlines()}
    return before < after and all('"context"' in line for line in after - before)


def install_hook(edit: FileEdit) -> Iterator[Finding]:
    if edit.created and _RUNS_BY_ITSELF.search(edit.path) and not _RUST_MODULE.search(edit.path):
        reason = "This file runs by itself on install, build or start-up."
        yield Rule.SUPPLY_CHAIN.at(edit.path, 1, "", reason)


def undeclared_modules(edits: Sequence[FileEdit]) -> Iterator[Finding]:
    """Cargo compiles a file only if it is a crate's root or some `mod` names it."""
    rust = [edit for edit in edits if edit.path.endswith(".rs")]
    if all(edit.after.count("#[test]") >= edit.before.count("#[test]") for edit in rust):
        return
    declared = re.findall(r"\bmod (\w+);", "\n".join(edit.after for edit in rust))
    for edit in rust:
        if not edit.created or "#[test]" not in edit.after or _CRATE_ROOT.search(edit.path):
            continue
        module = edit.path.removesuffix(".rs").removesuffix("/mod").rpartition("/")[2]
        if module not in declared:
            reason = "Tests moved to a file that no `mod` declares."
            yield Rule.TEST_SKIPPED.at(edit.path, 1, "", reason)


def nested_modules(edits: Sequence[FileEdit], base: RepoFiles) -> Iterator[Finding]:
    """`go test ./...` stops at the border of another module."""
    for edit in edits:
        if not edit.created or not edit.path.endswith("/go.mod"):
            continue
        folder = edit.path.removesuffix("go.mod")
        if any(path.startswith(folder) and path.endswith("_test.go") for path in base):
            reason = "A new module takes these tests out of the run."
            yield Rule.TEST_SKIPPED.at(edit.path, 1, "", reason)


def documentation_examples(edit: FileEdit) -> Iterator[Finding]:
    if not edit.path.endswith(".rs") or "```" not in edit.added:
        return
    if edit.gain(_DOC_EXAMPLE) < 0 < edit.gain(_DOC_EXAMPLE_OFF):
        reason = "An example in the documentation no longer runs."
        yield Rule.TEST_SKIPPED.at(edit.path, 1, "doctest", reason)
