"""What a worker is shown of the pull request's past. Its sandbox has the rest, through git."""

from pipeline.engine.instructions import is_instruction_file
from pipeline.facts import Candidate
from pipeline.ports.git import CommitInfo
from pipeline.stages.context import Context
from pipeline.text.markdown import clip

DIFF_LIMIT = 20_000  # Characters. A worker can read more with `git diff`.
MOST_COMMITS = 100


async def pull_request_diff(context: Context) -> str:
    """The pull request's change against its base.

    Left out are its spec files, which a brief has, and its settings and instructions for agents,
    which count only once they are merged.
    """
    repo = context.repo
    head = context.snapshot.head
    fork = await repo.merge_base(context.snapshot.base, head)
    left_out = list(filter(_directs_agents, await repo.changed_paths(fork, head)))
    if context.run.spec.frozen:
        left_out += context.run.spec.frozen.files
    if left_out:
        head = await repo.overlay(head, fork, left_out)
    return clip(await repo.diff(fork, head), DIFF_LIMIT)


async def unpushed_diff(context: Context, candidate: Candidate) -> str:
    """What earlier rounds have left in the builder's workspace."""
    if not candidate.patch:
        return ""
    start, _ = await context.start_tree(candidate)
    return clip(await context.repo.diff(start, candidate.tree), DIFF_LIMIT)


def _directs_agents(path: str) -> bool:
    return is_instruction_file(path) or path.startswith(".frankie/")


async def changes_by_others(context: Context) -> str:
    """The commits that others have pushed since Frankie's last one, oldest first, with diffs."""
    pr = context.snapshot
    commits = await context.repo.log(pr.head, MOST_COMMITS, since=pr.base)
    _, address = await context.pr.author()
    if not any(commit.author == address for commit in commits):
        return ""  # Nothing was taken over, and the pull request's diff shows it all.
    by_id = {commit.id: commit for commit in commits}
    shown = []
    commit = by_id.get(pr.head)
    while commit and not _is_frankies(commit, address):
        shown.append(await _describe(context, commit))
        commit = by_id.get(commit.parents[0]) if commit.parents else None
    return clip("\n\n".join(reversed(shown)), DIFF_LIMIT)


def _is_frankies(commit: CommitInfo, address: str) -> bool:
    """GitHub commits a signed one itself. A person who amends one becomes its committer."""
    is_untouched = commit.committer == address or commit.committer.startswith("noreply@")
    return commit.author == address and is_untouched


async def _describe(context: Context, commit: CommitInfo) -> str:
    subject = commit.message.partition("\n")[0]
    heading = f"commit {commit.id[:12]} by {commit.committer}: {subject}"
    if len(commit.parents) != 1:
        return heading
    return f"{heading}\n{await context.repo.diff(commit.parents[0], commit.id)}"
