"""Put Frankie's own changes before the guard: this push, and all its pushes together."""

import asyncio
import re

from guardrails.guard import Approved, judge, screen
from guardrails.verdict import FileChange, Finding, Verdict
from pipeline.facts import Candidate
from pipeline.profile.detect import is_manifest
from pipeline.stages.context import Context
from pipeline.stages.edit_rulings import rulings_on

_CONFLICT_MARKER = re.compile(rb"(?m)^(<{7}|>{7}) [0-9a-f]{40}")


async def judge_candidate(context: Context, candidate: Candidate) -> Approved | tuple[Finding, ...]:
    await context.restore(candidate)
    diffs = await _diffs(context, candidate)
    unresolved = _unresolved_conflicts(diffs[0]) if candidate.merging else ()
    if unresolved:
        return unresolved
    screened = await _screen(context, candidate, diffs)
    if screened.findings:
        return screened.findings  # No model is paid to rule on a change that goes back anyway.
    return judge(candidate.tree, screened, await rulings_on(context, screened.unproven))


async def manifest_findings(context: Context, candidate: Candidate) -> tuple[Finding, ...]:
    """What stands against running set-up, which has a network, on the candidate's manifests."""
    diffs = []
    for diff in await _diffs(context, candidate):
        diffs.append([change for change in diff if is_manifest(change.path)])
    screened = await _screen(context, candidate, diffs)
    return screened.findings


async def starts(context: Context, candidate: Candidate) -> list[str]:
    """The trees that Frankie's changes start from: this push's, then that of all its pushes."""
    if not candidate.merging:
        return list(dict.fromkeys([candidate.parent, context.run.work.origin]))
    # Git's own merge is not Frankie's change. A resolution must keep the tests of both sides.
    merged, conflicts = await context.start_tree(candidate)
    sides = (candidate.parent, candidate.merging)
    return [await context.repo.overlay(merged, side, conflicts) for side in sides]


def _unresolved_conflicts(diff: list[FileChange]) -> tuple[Finding, ...]:
    reason = "Conflict markers are still here."
    return tuple(
        Finding("conflict", change.path, 1, "", reason, "Resolve the conflict.")
        for change in diff
        if _CONFLICT_MARKER.search(change.after or b"")
    )


async def _diffs(context: Context, candidate: Candidate) -> list[list[FileChange]]:
    trees = await starts(context, candidate)
    return [await context.repo.changes(start, candidate.tree) for start in trees]


async def _screen(context: Context, candidate: Candidate, diffs: list[list[FileChange]]) -> Verdict:
    trees = await starts(context, candidate)
    before = await context.repo.files(trees[0])
    permits = context.run.permits
    return await asyncio.to_thread(screen, diffs, permits, before, is_merge=bool(candidate.merging))
