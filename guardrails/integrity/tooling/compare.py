"""Every check that CI, a script or a task ran before a change must still run, on no less."""

import re
from collections.abc import Iterator, Mapping, Sequence

from guardrails.ci.runners import tasks_defined_in
from guardrails.ci.tree import RepoTree
from guardrails.integrity.diff import FileEdit, RepoFiles
from guardrails.integrity.rules import Rule
from guardrails.integrity.tooling.arguments import FAILURE_IGNORED, Invocation, shortfall
from guardrails.integrity.tooling.invocations import checks_of_task
from guardrails.integrity.tooling.matrices import lost_legs
from guardrails.integrity.tooling.workflows import (
    NEVER_FOR_A_CHANGE,
    checks_in_ci,
    is_ci_definition,
)
from guardrails.verdict import Finding

_MANIFEST = re.compile(r"\.(toml|gemspec|mod|cfg)$|package\.json|pom\.xml|setup\.py")
_CI = "CI"

_ChecksByPlace = dict[str, list[Invocation]]  # By task, or under `_CI` for a whole workflow.


def weakened_commands(edits: Sequence[FileEdit], base: RepoFiles) -> Iterator[Finding]:
    old_texts = {edit.path: None if edit.created else edit.before for edit in edits}
    new_texts = {edit.path: None if edit.deleted else edit.after for edit in edits}
    old_tree = RepoTree(_Overlay(base, old_texts))
    new_tree = RepoTree(_Overlay(base, new_texts))
    now = {edit.path: _checks_by_place(new_tree, edit.path) for edit in edits}
    in_ci: list[Invocation] = []
    anywhere: list[Invocation] = []
    for places in now.values():
        in_ci += places.get(_CI, [])
        for checks in places.values():
            anywhere += checks

    may_retire = any(_MANIFEST.search(edit.path) for edit in edits)
    for edit in edits:
        for place, before in _checks_by_place(old_tree, edit.path).items():
            if place == _CI:
                before = [check for check in before if NEVER_FOR_A_CHANGE not in check.limits]
                yield from _lost(edit, place, before, in_ci)
                if before:
                    yield from _lost_legs(edit, old_tree, new_tree, may_retire=may_retire)
            elif place in now[edit.path]:
                yield from _lost(edit, place, before, now[edit.path][place])
            else:  # A task may go, if its checks live on in another.
                certain = [check for check in before if not check.is_guess]
                yield from _lost(edit, place, certain, anywhere)
        if is_ci_definition(edit.path) and edit.path in new_tree.unreadable:
            yield Rule.UNREADABLE.at(edit.path, 1, "", "This CI definition cannot be parsed.")


class _Overlay(Mapping[str, bytes]):
    """The base's files with some replaced. None takes a file away."""

    def __init__(self, base: RepoFiles, texts: dict[str, str | None]) -> None:
        self._base = base
        self._texts = {path: text for path, text in texts.items() if text is not None}
        self._paths = (base.keys() - texts.keys()) | self._texts.keys()

    def __getitem__(self, path: str) -> bytes:
        return self._texts[path].encode() if path in self._texts else self._base[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def _checks_by_place(tree: RepoTree, path: str) -> _ChecksByPlace:
    if is_ci_definition(path):
        return {_CI: checks_in_ci(tree, path)}
    tasks = tasks_defined_in(tree, path)
    return {title: checks_of_task(title, scripts, tree) for title, scripts in tasks.items()}


def _lost(
    edit: FileEdit, place: str, before: list[Invocation], after: list[Invocation]
) -> Iterator[Finding]:
    kept = set(after)
    earlier = set(before)
    for old in dict.fromkeys(before):
        if old in kept or FAILURE_IGNORED in old.limits:
            continue
        of_its_kind = [new for new in after if new.kind == old.kind]
        successors = [new for new in of_its_kind if new.tool == old.tool]
        successors = successors or [new for new in of_its_kind if new not in earlier]
        shortfalls = [shortfall(old, new) for new in successors]
        if all(shortfalls) and not _is_split(old, successors):
            how = f"checks less: {shortfalls[-1]}" if successors else "no longer runs"
            reason = f"In `{place}`, `{old.tool}` {how}."
            line = edit.line_of(old.tool)
            yield Rule.CHECK_WEAKENED.at(edit.path, line, f"{place}: {old.tool}", reason)


def _is_split(old: Invocation, successors: list[Invocation]) -> bool:
    """Whether one run became several, and what one leaves out another takes up."""
    covered: set[str] = set()
    for new in successors:
        if not shortfall(old, new._replace(targets=old.targets)):
            covered |= new.targets
    if old.targets and old.targets <= covered:
        return True
    taken_up = {f"it now has `--ignore {target}`" for target in covered}
    return any(not shortfall(old, new._replace(limits=new.limits - taken_up)) for new in successors)


def _lost_legs(
    edit: FileEdit, old_tree: RepoTree, new_tree: RepoTree, *, may_retire: bool
) -> Iterator[Finding]:
    before = old_tree.yaml(edit.path)
    after = new_tree.yaml(edit.path)
    for key, leg in lost_legs(before, after, may_retire=may_retire):
        line = edit.line_of(key.rpartition(".")[2])
        yield Rule.CHECK_WEAKENED.at(edit.path, line, key, f"`{key}` no longer covers `{leg}`.")
