"""Turn what a builder leaves into the commit that a careful person would make."""

import asyncio
from dataclasses import replace

from guardrails.verdict import FileChange
from pipeline.facts import Candidate
from pipeline.stages.conflicts import undecided, with_choices
from pipeline.stages.context import Context
from pipeline.text.commit_message import in_convention, needs_sign_off, signed_off
from pipeline.text.documents import is_utf8

RECENT_COMMITS = 20


async def staged(context: Context, candidate: Candidate) -> Candidate:
    """The candidate as `git add` would store it, with its conflicts decided and its patch kept."""
    start, _ = await context.start_tree(candidate)
    added = await context.repo.stage(start, candidate.tree)
    candidate = await with_choices(context, replace(candidate, tree=added.tree))
    patch = await context.repo.patch(start, candidate.tree)
    return replace(candidate, patch=await context.keep_patch(patch))


async def unstorable_files(context: Context, candidate: Candidate) -> str:
    """A sentence on the changed files that would be damaged if they were committed, or nothing."""
    start, _ = await context.start_tree(candidate)
    added = await context.repo.stage(start, candidate.tree)
    if added.refused:
        files = ", ".join(f"{path} ({name})" for path, name in added.refused.items())
        return f"These files cannot be committed, as .gitattributes gives them a filter: {files}."
    changes = await context.repo.changes(start, added.tree)
    mixed = [change.path for change in changes if _mixes_encodings(change)]
    if mixed:
        return f"These files are not UTF-8, and the change puts UTF-8 in them: {', '.join(mixed)}."
    return ""


async def obstacle_to_commit(context: Context, candidate: Candidate) -> str:
    """Why a person must step in before the candidate can be committed, or nothing."""
    paths = await undecided(context, candidate)
    if paths:
        return (
            f"Both this pull request and {context.snapshot.base_branch} changed "
            f"{', '.join(paths)}, in ways that git cannot merge. Say which side to keep, or merge "
            "the base in yourself."
        )
    return await unstorable_files(context, candidate)


async def final_message(context: Context, candidate: Candidate) -> str:
    """The candidate's message, with the type and the sign-off that the repository expects."""
    pr = context.snapshot
    message = candidate.message
    if not candidate.merging:
        message = in_convention(message, await context.repo.subjects(pr.base, RECENT_COMMITS))
    commits = await context.repo.log(pr.base, 3 * RECENT_COMMITS)
    # Dependabot signs off everywhere, and the merge button nowhere.
    by_people = [one for one in commits if len(one.parents) < 2 and "[bot]" not in one.author]
    recent = [commit.message for commit in by_people[:RECENT_COMMITS]]
    files = await context.repo.files(pr.default_head)
    if not await asyncio.to_thread(needs_sign_off, message, recent, files):
        return message
    name, address = await context.pr.author()
    return signed_off(message, f"{name} <{address}>")


def _mixes_encodings(change: FileChange) -> bool:
    """Whether a text file is in some other encoding, but for the lines that were added to it."""
    before = change.before or b""
    after = change.after or b""
    if b"\0" in before + after or is_utf8(before) or is_utf8(after):
        return False
    old_lines = {line for line in before.splitlines() if not line.isascii()}
    if any(map(is_utf8, old_lines)):
        return False  # It was mixed already.
    new_lines = {line for line in after.splitlines() if not line.isascii()} - old_lines
    return any(map(is_utf8, new_lines))
