"""Put Frankie's own changes before the guard: this push, and all its pushes together."""

import asyncio
import re

from guardrails.guard import Approved, judge
from guardrails.verdict import FileChange, Finding
from pipeline.facts import Candidate
from pipeline.profile.detect import is_manifest
from pipeline.stages.context import Context

_CONFLICT_MARKER = re.compile(rb"(?m)^(<{7}|>{7}) [0-9a-f]{40}")


async def judge_candidate(context: Context, candidate: Candidate) -> Approved | tuple[Finding, ...]:
    await context.restore(candidate)
    diffs = await _diffs(context, candidate)
    unresolved = tuple(
        Finding(
            "conflict",
            change.path,
            1,
            "",
            "Conflict markers are still here.",
            "Resolve the conflict.",
        )
        for change in (diffs[0] if candidate.merging else ())
        if _CONFLICT_MARKER.search(change.after or b"")
    )
    return unresolved or await _judge(context, candidate, diffs)


async def manifest_findings(context: Context, candidate: Candidate) -> tuple[Finding, ...]:
    """What stands against running set-up, which has a network, on the candidate's manifests."""
    diffs = [
        [change for change in diff if is_manifest(change.path)]
        for diff in await _diffs(context, candidate)
    ]
    result = await _judge(context, candidate, diffs)
    return () if isinstance(result, Approved) else result


async def starts(context: Context, candidate: Candidate) -> list[str]:
    """The trees that Frankie's changes start from: this push's, then that of all its pushes."""
    if (
        candidate.merging
    ):  # Git's own merge is not Frankie's change. A resolution must keep the tests of both sides.
        merged, conflicts = await context.start_tree(candidate)
        return [
            await context.repo.overlay(merged, side, conflicts)
            for side in (candidate.parent, candidate.merging)
        ]
    return list(dict.fromkeys([candidate.parent, context.run.work.origin]))


async def _diffs(context: Context, candidate: Candidate) -> list[list[FileChange]]:
    return [
        await context.repo.changes(start, candidate.tree)
        for start in await starts(context, candidate)
    ]


async def _judge(
    context: Context, candidate: Candidate, diffs: list[list[FileChange]]
) -> Approved | tuple[Finding, ...]:
    before = await context.repo.files((await starts(context, candidate))[0])
    return await asyncio.to_thread(judge, candidate.tree, diffs, context.run.permits, before)
