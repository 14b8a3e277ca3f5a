"""Apply the suggestion blocks that triage has accepted. No model retypes them."""

from collections.abc import Mapping
from dataclasses import replace

from pipeline.actions import ApplySuggestions, Suggested
from pipeline.facts import Candidate
from pipeline.stages.commits import staged
from pipeline.stages.context import Context
from pipeline.text.suggestions import Suggestion, suggestion_in

MESSAGE = "Apply suggestions from review\n"


async def apply(action: ApplySuggestions, context: Context) -> Suggested:
    pr = context.snapshot
    repo = context.repo
    earlier = context.run.work.candidate
    now = int(context.services.clock.now())
    candidate = earlier or Candidate(pr.head, pr.head_tree, patch="", message=MESSAGE, at=now)
    await context.restore(candidate)
    moved = await repo.changed_paths(pr.head, candidate.tree)  # Line numbers are the head's.
    threads = {thread.id: thread for thread in pr.threads if thread.path not in moved}
    wanted = {}
    for item in action.items:
        thread = threads.get(item.thread)
        suggestion = suggestion_in(thread, pr.bots) if thread else None
        if suggestion:
            wanted[item.id] = suggestion

    contents = await repo.read(pr.head, [suggestion.path for suggestion in wanted.values()])
    files, applied = _edit(contents, wanted)
    if not applied:
        return Suggested(earlier, frozenset())
    tree = await repo.write(candidate.tree, files)
    return Suggested(await staged(context, replace(candidate, tree=tree)), frozenset(applied))


def _edit(
    head: Mapping[str, bytes], wanted: dict[str, Suggestion]
) -> tuple[dict[str, bytes], set[str]]:
    """The edited files, and the ids of what was applied. Overlapping ones go to the builder."""
    files: dict[str, bytes] = {}
    applied = set()
    # From the bottom of each file up, so that no edit moves the next.
    for id in sorted(wanted, key=lambda id: wanted[id].last, reverse=True):
        suggestion = wanted[id]
        overlapping = [other for other in wanted.values() if suggestion.overlaps(other)]
        if suggestion.path not in head or len(overlapping) > 1:
            continue
        before = files.get(suggestion.path, head[suggestion.path])
        after = suggestion.applied_to(before)
        if after is not None and after != before:
            files[suggestion.path] = after
            applied.add(id)
    return files, applied
