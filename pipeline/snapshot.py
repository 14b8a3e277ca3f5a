"""What the pull request's host shows at one moment."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from guardrails.budgets import Limits
from guardrails.trust import Actor
from pipeline.text.commands import Command


@dataclass(frozen=True)
class Request:
    """A command, with the identity that GitHub gave to the comment or label event behind it."""

    id: str
    actor: Actor
    command: Command
    at: float
    reply_to: str = ""  # The sender's id in chat, for a command that came from there.

    @property
    def source(self) -> str:
        """`comment`, `inline`, `review` or `label` on GitHub; else another, such as `slack`."""
        return self.id.partition(":")[0]

    @property
    def is_from_github(self) -> bool:
        return self.source in ("comment", "inline", "review", "label")


@dataclass(frozen=True)
class Document:
    name: str
    text: str
    foreign_edit_at: float = 0  # When a non-writer made the latest edit.


@dataclass(frozen=True)
class Comment:
    id: str  # `comment:N` in the conversation, `review:N` for a review, `inline:N` in a thread.
    author: Actor
    body: str
    at: float  # When others could first see it, which for a draft is later than it was written.
    approves: bool = False
    commit: str = ""  # The one that a review, or a comment in a thread, was made on.


@dataclass(frozen=True)
class Thread:
    id: str
    path: str
    line: int | None
    start_line: int | None
    hunk: str
    resolved: bool
    outdated: bool
    comments: tuple[Comment, ...]


WAITING = "waiting for an approval or a timer"  # The phase of a job that an environment holds back.


class CiResult(StrEnum):
    PENDING = "pending"
    PASSED = "passed"
    SKIPPED = "skipped"
    FAILED = "failed"
    CANCELLED = "cancelled"
    NEEDS_APPROVAL = "needs approval"
    UNKNOWN = "unknown"  # It has ended, with a result that Frankie has never heard of.


@dataclass(frozen=True)
class CiCheck:
    id: str  # New for each attempt.
    name: str
    result: CiResult
    summary: str = ""
    # Set for GitHub Actions, whose logs can be read and whose runs can be repeated.
    job: int | None = None
    workflow_run: int | None = None
    workflow: str = ""  # Its name.
    stands_in: bool = False  # For a workflow whose jobs have not appeared.
    phase: str = ""  # While it is pending: queued, running, or waiting for an approval or a timer.
    follows_pushes: bool = True  # False if something else started it, such as a review.

    @property
    def awaits_approval(self) -> bool:
        return self.result is CiResult.NEEDS_APPROVAL or self.phase == WAITING

    @property
    def red(self) -> bool:
        return self.result not in (CiResult.PENDING, CiResult.PASSED, CiResult.SKIPPED)


@dataclass(frozen=True)
class Snapshot:
    head: str
    head_tree: str
    branch: str
    base: str
    base_branch: str
    default_head: str
    open: bool = True
    merged: bool = False
    draft: bool = False
    declined: str = ""  # Why Frankie may not work on this pull request at all.
    is_issue: bool = False  # It then stands on the default branch, and changes nothing.
    opened_by_frankie: bool = False
    takes_description: bool = False
    is_fork: bool = False
    too_large: bool = False  # To fetch at all. `declined` says by how much.
    head_by_bot: bool = False
    head_parent: str = ""  # Empty for a merge.
    conflicting: bool | None = False  # None while GitHub is still working it out.
    approved_at: float = 0  # When it was approved or entered the merge queue.
    documents: tuple[Document, ...] = ()
    unread_issues: tuple[str, ...] = ()  # A sentence on each linked one that is not among them.
    requests: tuple[Request, ...] = ()
    comments: tuple[Comment, ...] = ()
    threads: tuple[Thread, ...] = ()
    checks: tuple[CiCheck, ...] = ()
    ignored_checks: frozenset[str] = frozenset()  # Those that the repository's settings leave out.
    required: frozenset[str] = frozenset()
    unread: frozenset[str] = frozenset()  # What the host would not show, as in "a review thread".
    bots: tuple[str, ...] = ()
    limits: Limits = field(default_factory=Limits)
    runs_ci: bool = True
    takes_comments: bool = True
    signed_commits: bool = False
    may_edit_workflows: bool = False
    updated_at: float = 0
    mark: str = ""  # Changes whenever the sweep should wake the run.

    def job(self, check: CiCheck) -> str:
        return f"{self.base} {check.workflow}: {check.name}"

    def own_comments(self) -> Iterator[Comment]:
        inline = (comment for thread in self.threads for comment in thread.comments)
        return (comment for comment in (*self.comments, *inline) if comment.author.is_frankie)
