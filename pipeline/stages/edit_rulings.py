"""Have a fresh model rule on the edits of existing tests that the guard cannot prove harmless.

It sees the spec and each test before and after. It sees neither the new code nor anything that the
builder said. A ruling is kept by content, so that no edit is asked about twice.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from guardrails.guard import EditRuling, finding_for
from guardrails.verdict import UnprovenEdit, Verdict, unified_diff
from pipeline.engine.recipes import render
from pipeline.engine.tools import Arguments, Decision, ToolContext, ToolError, verdict
from pipeline.hashing import digest
from pipeline.stages.agent_runner import ask, spec_brief
from pipeline.stages.context import Context
from pipeline.text.markdown import clip

MOST_EDITS = 500
EDITS_AT_ONCE = 25
# In characters.
LONGEST_SHOWN_WHOLE = 12_000  # A longer test or file is shown as a diff.
LONGEST_EDIT = 60_000
LONGEST_BRIEF = 120_000

_TOO_LARGE = EditRuling(False, f"It is too large to review: over {LONGEST_EDIT:,} characters.")
_TOO_MANY = EditRuling(False, f"The change edits more than {MOST_EDITS} existing tests.")
_OWN_TAGS = re.compile(r"<(?=/?(test_edit|test_diff|old_test|new_test|changes_around_the_tests))")


class NumberedRuling(Arguments):
    number: int
    reason: str
    accepted: bool


class EditsDecision(Decision):
    """Rule on every edit."""

    tool = "edits_decide"
    rulings: list[NumberedRuling]


@dataclass(frozen=True)
class _ShownEdit:
    """An edit as the brief shows it, in text that cannot close the brief's own tags."""

    edit: UnprovenEdit
    title: str
    before: str
    after: str
    diff: str
    surroundings: str

    @classmethod
    def of(cls, edit: UnprovenEdit) -> "_ShownEdit":
        title = f"{edit.path}::{edit.name}" if edit.name else edit.path
        if len(edit.before) + len(edit.after) > LONGEST_SHOWN_WHOLE:
            texts = [title, "", "", unified_diff(edit.before, edit.after), edit.surroundings]
        else:
            texts = [title, edit.before, edit.after, "", edit.surroundings]
        return cls(edit, *(_OWN_TAGS.sub("&lt;", text) for text in texts))

    @property
    def size(self) -> int:
        return len(self.before) + len(self.after) + len(self.diff)


async def rulings_on(
    context: Context, edits: Sequence[UnprovenEdit]
) -> dict[UnprovenEdit, EditRuling]:
    if len(edits) > MOST_EDITS:
        return dict.fromkeys(edits, _TOO_MANY)
    rulings = await _kept_rulings(context, edits)
    to_ask = []
    for edit in edits:
        if edit in rulings:
            continue
        shown = _ShownEdit.of(edit)
        if shown.size + len(shown.surroundings) > LONGEST_EDIT:
            rulings[edit] = _TOO_LARGE
        else:
            to_ask.append(shown)
    for batch in _batches(to_ask):
        rulings |= await _ask_about(context, batch)
    return rulings


async def with_rulings(context: Context, guard: Verdict) -> Verdict:
    """The guard's verdict as the receipt should tell it, with each accepted edit marked so."""
    rulings = await _kept_rulings(context, guard.unproven[:MOST_EDITS])
    accepted = {edit: ruling for edit, ruling in rulings.items() if ruling.accepted}
    settled = {finding_for(edit).id for edit in accepted}
    reasons = {(edit.path, edit.name): ruling.reason for edit, ruling in accepted.items()}
    changed_tests = []
    for test in guard.changed_tests:
        reason = reasons.get((test.path, test.name)) or reasons.get((test.path, ""))
        if reason:
            test = replace(test, change=f"a model accepted this edit: {reason}")
        changed_tests.append(test)
    findings = tuple(finding for finding in guard.findings if finding.id not in settled)
    return replace(guard, findings=findings, changed_tests=tuple(changed_tests))


def _batches(edits: list[_ShownEdit]) -> Iterator[list[_ShownEdit]]:
    batch: list[_ShownEdit] = []
    for edit in edits:
        if len(batch) == EDITS_AT_ONCE or _size([*batch, edit]) > LONGEST_BRIEF:
            yield batch
            batch = []
        batch.append(edit)
    if batch:
        yield batch


def _size(batch: list[_ShownEdit]) -> int:
    surroundings = {edit.surroundings for edit in batch}
    return sum(edit.size for edit in batch) + sum(map(len, surroundings))


async def _ask_about(context: Context, batch: list[_ShownEdit]) -> dict[UnprovenEdit, EditRuling]:
    def check(_: ToolContext, decision: EditsDecision) -> None:
        if sorted(one.number for one in decision.rulings) != list(range(1, len(batch) + 1)):
            raise ToolError(f"Rule on each of the edits 1 to {len(batch)} once.")

    surroundings = {one.surroundings: one.edit.path for one in batch if one.surroundings}
    task = render(
        "briefs/test-edits.md",
        spec=spec_brief(context),
        named=sorted(context.run.spec.tests_to_change),
        edits=batch,
        surroundings=surroundings,
    )
    tool = verdict(EditsDecision, check)
    decision = await ask(context, "test-edits", task, EditsDecision, tool, about=task)
    rulings = {}
    for given in decision.rulings:
        edit = batch[given.number - 1].edit
        rulings[edit] = EditRuling(given.accepted, clip(" ".join(given.reason.split()), 400))
        await context.put(_key(context, edit), msgspec.json.encode(rulings[edit]))
    return rulings


async def _kept_rulings(
    context: Context, edits: Sequence[UnprovenEdit]
) -> dict[UnprovenEdit, EditRuling]:
    rulings = {}
    for edit in edits:
        kept = await context.get(_key(context, edit))
        if kept:
            rulings[edit] = msgspec.json.decode(kept, type=EditRuling)
    return rulings


def _key(context: Context, edit: UnprovenEdit) -> str:
    """Leaves out the edit's line, which moves with every edit above it."""
    content = [edit.path, edit.name, edit.before, edit.after, edit.surroundings]
    named = sorted(context.run.spec.tests_to_change)
    return f"edit-ruling/{digest(spec_brief(context), named, content)}"
