"""Apply the suggestion blocks that triage has accepted. No model retypes them."""

from collections.abc import Mapping
from dataclasses import replace

from pipeline.actions import ApplySuggestions, Suggested
from pipeline.facts import Candidate
from pipeline.stages.context import Context
from pipeline.text.suggestions import Suggestion, suggestion_in

MESSAGE = "Apply suggestions from review\n"


async def apply(action: ApplySuggestions, context: Context) -> Suggested:
    pr, repo, earlier = context.snapshot, context.repo, context.run.work.candidate
    candidate = earlier or Candidate(
        pr.head, pr.head_tree, "", MESSAGE, int(context.services.clock.now())
    )
    await context.restore(candidate)
    moved = await repo.changed_paths(pr.head, candidate.tree)  # Line numbers are the head's.
    threads = {
        thread.id: suggestion_in(thread, pr.bots)
        for thread in pr.threads
        if thread.path not in moved
    }
    wanted = {item.id: found for item in action.items if (found := threads.get(item.thread))}
    files, applied = _edit(await repo.files(pr.head), wanted)
    if not applied:
        return Suggested(earlier, frozenset())
    tree = await repo.write(candidate.tree, files)
    patch = await repo.patch((await context.start_tree(candidate))[0], tree)
    return Suggested(
        replace(candidate, tree=tree, patch=await context.keep_patch(patch)), frozenset(applied)
    )


def _edit(
    head: Mapping[str, bytes], wanted: dict[str, Suggestion]
) -> tuple[dict[str, bytes], set[str]]:
    """From the bottom of each file up, so that no edit moves the next. Overlapping ones are left to a worker."""
    files: dict[str, bytes] = {}
    applied = set()
    for id, one in sorted(wanted.items(), key=lambda pair: -pair[1].last):
        if one.path in head and sum(map(one.overlaps, wanted.values())) == 1:
            before = files.get(one.path, head[one.path])
            if (after := one.applied_to(before)) not in (None, before):
                files[one.path] = after or b""
                applied.add(id)
    return files, applied
