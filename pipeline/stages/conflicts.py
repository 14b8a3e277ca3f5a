"""Conflicts that leave no markers: a binary file, a submodule, a file that one side deleted.

Git's merge quietly keeps one side of these. So the builder must decide each, and the merge
commit's message records what was decided.
"""

from dataclasses import replace
from typing import Literal

import msgspec

from pipeline.engine.tools import Tool, ToolContext, ToolError, tool
from pipeline.facts import Candidate
from pipeline.hashing import digest
from pipeline.stages.context import Context
from pipeline.text.commit_message import commit_message

Side = Literal["pull request", "base", "workspace"]

_RECORD = "Conflict in "  # Begins a line of the merge commit's message.
_MOST_COMMITS = 200


class _Choice(msgspec.Struct):
    keep: Side
    reason: str


async def unmarked_conflicts(context: Context, candidate: Candidate) -> list[str]:
    merged, conflicts = await context.start_tree(candidate)
    if not conflicts:
        return []
    contents = await context.repo.read(merged, conflicts)
    marker = f"<<<<<<< {candidate.parent}".encode()
    return [path for path in conflicts if marker not in contents.get(path, b"")]


async def conflict_task(context: Context, candidate: Candidate, conflicts: list[str]) -> str:
    """What the builder is told about a merge."""
    base = context.snapshot.base_branch
    unmarked = await unmarked_conflicts(context, candidate)
    marked = [path for path in conflicts if path not in unmarked]
    lines = [
        f"{base} has been merged in. HEAD^1 is this pull request's side, and HEAD^2 is {base}'s: "
        "`git show HEAD^2:PATH` and `git log -p HEAD^1..HEAD^2 -- PATH` show theirs. "
        "Keep the intent of both sides."
    ]
    if marked:
        lines.append(f"These have markers, with this pull request first: {', '.join(marked)}.")
    if unmarked:
        ours = await context.repo.blobs(candidate.parent)
        theirs = await context.repo.blobs(candidate.merging)
        lines.append(
            "These conflict too, but have no markers, so one side is lost unless you act. For "
            "each, write a file that combines both, or call conflict_choose. If that is not yours "
            "to decide, hand off. An undecided one stops the run."
        )
        for path in unmarked:
            sides = f"{ours.get(path, 'absent')} here, {theirs.get(path, 'absent')} on {base}"
            lines.append(f"- {path}: {sides}")
    return "\n".join(lines)


async def conflict_tools(context: Context, candidate: Candidate) -> list[Tool]:
    """The tool for choosing a side, if the candidate is a merge that needs it."""
    unmarked = await unmarked_conflicts(context, candidate)

    @tool
    async def conflict_choose(tool_context: ToolContext, path: str, keep: Side, reason: str) -> str:
        """Decide a conflict that has no markers. Reviewers are shown your reason.

        Keep one side, or `workspace` if what git has left at that path is right.
        """
        if path not in unmarked:
            raise ToolError(f"Choose only for: {', '.join(unmarked)}.")
        # Each has its own entry, as calls in one reply may run at once.
        await context.put(_entry(candidate, path), msgspec.json.encode(_Choice(keep, reason)))
        return "Recorded. It is applied when you finish, unless you change that path yourself."

    return [conflict_choose] if unmarked else []


async def with_choices(context: Context, candidate: Candidate) -> Candidate:
    """The candidate with the chosen sides in its tree, and every decision in its message."""
    unmarked = await unmarked_conflicts(context, candidate)
    if not unmarked:
        return candidate
    repo = context.repo
    merged, _ = await context.start_tree(candidate)
    sides: dict[Side, str] = {"pull request": candidate.parent, "base": candidate.merging}
    rewritten = await repo.changed_paths(merged, candidate.tree)
    tree = candidate.tree
    records = []
    for path in unmarked:
        choice = await _choice(context, candidate, path)
        if choice and choice.keep in sides and path not in rewritten:
            tree = await repo.overlay(tree, sides[choice.keep], [path])
        if choice or path in rewritten:
            outcome = await _outcome(context, tree, sides, path)
            reason = " ".join(choice.reason.split())[:300] if choice else ""
            records.append(f"{_RECORD}{path}: {outcome}. {reason}".strip())
    subject = candidate.message.partition("\n")[0]
    message = commit_message("\n\n".join([subject, "\n".join(records)]))
    return replace(candidate, tree=tree, message=message)


async def undecided(context: Context, candidate: Candidate) -> list[str]:
    """The conflicts without markers for which the builder has neither chosen nor written."""
    unmarked = await unmarked_conflicts(context, candidate)
    if not unmarked:
        return []
    merged, _ = await context.start_tree(candidate)
    rewritten = await context.repo.changed_paths(merged, candidate.tree)
    untouched = [path for path in unmarked if path not in rewritten]
    return [path for path in untouched if not await _choice(context, candidate, path)]


async def recorded_choices(context: Context) -> list[str]:
    """What the pull request's merge commits say about such conflicts, for the receipt."""
    pr = context.snapshot
    lines = []
    for commit in await context.repo.log(pr.head, _MOST_COMMITS, since=pr.base):
        if len(commit.parents) > 1:
            lines += commit.message.splitlines()
    return [line for line in lines if line.startswith(_RECORD)]


async def _outcome(context: Context, tree: str, sides: dict[Side, str], path: str) -> str:
    for side, commit in sides.items():
        if path not in await context.repo.changed_paths(commit, tree):
            return f"kept the {side}'s side and dropped the other"
    return "differs from both sides"


async def _choice(context: Context, candidate: Candidate, path: str) -> _Choice | None:
    stored = await context.get(_entry(candidate, path))
    return msgspec.json.decode(stored, type=_Choice) if stored else None


def _entry(candidate: Candidate, path: str) -> str:
    return f"conflict/{digest(candidate.parent, candidate.merging, path)}"
