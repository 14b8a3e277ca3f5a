"""Turn what people have said and done on a pull request into the records of a snapshot."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from app.github.checks import has_lost_checks
from app.github.nodes import (
    ActorNode,
    CommentNode,
    HeadCommit,
    MarkedIssue,
    MarkedPullRequest,
    OwnIssueNode,
    PullRequestNode,
    ReviewNode,
)
from guardrails.trust import Actor
from pipeline.run import LABELS, TRIGGER
from pipeline.snapshot import Comment, Request, Thread
from pipeline.text.commands import Command, Verb, parse, with_mentions_as_commands
from pipeline.text.hidden import strip_hidden

HUNK_CHARACTERS = 4000

_CONFLICTING = {"MERGEABLE": False, "CONFLICTING": True, "UNKNOWN": None}


@dataclass(frozen=True)
class People:
    slug: str  # The App's.
    writers: Collection[str]

    def actor(self, who: ActorNode | None) -> Actor:
        if not who:  # A deleted account.
            return Actor("ghost")
        if who.is_bot:
            is_frankie = who.login.removesuffix("[bot]") == self.slug
            return Actor(who.login, is_bot=True, is_frankie=is_frankie)
        return Actor(who.login, can_write=who.login in self.writers)

    def comment(self, kind: str, node: CommentNode) -> Comment:
        author = self.actor(node.author)
        editor = self.actor(node.editor or node.author)
        if editor != author and not editor.can_write and not author.is_frankie:
            author = Actor(editor.login, editor.is_bot)  # The words are no longer the author's.
        return Comment(
            id=f"{kind}:{node.full_database_id}",
            author=author,
            body=node.body if author.is_frankie else self._as_read(node.body),
            at=node.submitted_at or node.created_at,
            approves=node.state == "APPROVED",
            commit=node.commit.oid if node.commit else "",
        )

    def _as_read(self, body: str) -> str:
        return with_mentions_as_commands(strip_hidden(body), self.slug)


def number(id: str) -> str:
    """GitHub's own part of a comment's or a check's id."""
    return id.partition(":")[2]


def mark(pr: MarkedPullRequest) -> str:
    """A text that changes whenever the pull request has news.

    Checks are counted, as their overall state stands still once one of them is red.
    """
    rollup = pr.head_ref.target.status_check_rollup if pr.head_ref else None
    counts = []
    if rollup and rollup.tally:
        counts += rollup.tally.check_run_counts_by_state
        counts += rollup.tally.status_context_counts_by_state
    tally = sorted(f"{one.state}={one.count}" for one in counts if one.count)
    conflicts = pr.mergeable == "CONFLICTING"
    return " ".join([f"{pr.updated_at:.0f}", pr.head_ref_oid, str(conflicts), *tally])


def issue_mark(issue: MarkedIssue) -> str:
    return f"{issue.updated_at:.0f}"


def conflicting(pr: PullRequestNode) -> bool | None:
    """None while GitHub is working it out. An answer that is not understood is in `unread`."""
    if pr.head_ref and pr.head_ref.target.oid != pr.head_ref_oid:
        return None  # The answer is about the commit before.
    return _CONFLICTING.get(pr.mergeable, False)


def unread(pr: PullRequestNode, issues_elsewhere: int = 0) -> frozenset[str]:
    """What GitHub left out of its answer, and READY rests on.

    A lost label event is not among them: deleting a label leaves such holes for good. Nor are
    the linked issues of other repositories, which are read, or named to the author, by themselves.
    """
    issues = pr.closing_issues_references
    threads = pr.review_threads
    titled = [pr, *(issues.items if issues else ())]
    is_lost = {
        "a comment": pr.comments.lost,
        "a review": pr.reviews.lost,
        "a review thread": threads.lost or any(thread.comments.lost for thread in threads.items),
        "a check": pr.head_ref is not None and has_lost_checks(pr.head_ref.target),
        "a linked issue": issues is None or issues.nodes.count(None) > issues_elsewhere,
        "who changed the title": any(node.renames.lost for node in titled),
        "whether it conflicts with its base": pr.mergeable not in _CONFLICTING,
    }
    return frozenset(fact for fact, lost in is_lost.items() if lost)


def by_bot(commit: HeadCommit) -> bool:
    """Whether a bot made the commit. Whoever rebases or amends one becomes its committer."""
    author = commit.author.email if commit.author else ""
    committer = commit.committer.email if commit.committer else ""
    # GitHub itself commits for a bot that uses its API.
    return "[bot]@" in (author if committer.startswith("noreply@") else committer)


def only_parent(commit: HeadCommit) -> str:
    """The commit's parent, or "" for a merge."""
    parents = commit.parents.nodes if commit.parents else []
    return parents[0].oid if len(parents) == 1 and parents[0] else ""


def conversation(pr: PullRequestNode, people: People) -> list[Comment]:
    comments = [people.comment("comment", node) for node in pr.comments.items]
    for review in pr.reviews.items:
        if review.state not in ("PENDING", "DISMISSED"):
            comments.append(people.comment("review", review))
    return comments


def threads(pr: PullRequestNode, people: People) -> Iterator[Thread]:
    for node in pr.review_threads.items:
        sent = [comment for comment in node.comments.items if comment.state != "PENDING"]
        if not sent:
            continue
        first, *replies = (people.comment("inline", comment) for comment in sent)
        replies.sort(key=lambda reply: reply.at)  # GitHub lists them as they were drafted.
        yield Thread(
            id=node.id,
            path=node.path,
            line=node.line,
            start_line=node.start_line,
            hunk=sent[0].diff_hunk[-HUNK_CHARACTERS:],
            resolved=node.is_resolved,
            outdated=node.is_outdated,
            comments=(first, *replies),
        )


def comment_requests(comments: list[Comment]) -> Iterator[Request]:
    for comment in comments:
        if comment.author.is_bot:
            continue
        command = parse(comment.body)
        if command:
            yield Request(comment.id, comment.author, command, comment.at)


def label_requests(pr: PullRequestNode | OwnIssueNode, people: People) -> Iterator[Request]:
    """Applying the trigger starts a run. Taking off the last of Frankie's labels cancels it."""
    applied: set[str] = set()
    for event in pr.timeline_items.items:
        label = event.label.name.upper()
        if label not in LABELS:
            continue
        if event.typename == "LabeledEvent":
            applied.add(label)
            verb = Verb.START if label == TRIGGER else None
        else:
            applied.discard(label)
            verb = None if applied else Verb.CANCEL
        actor = people.actor(event.actor)
        if verb and not actor.is_frankie:
            yield Request(f"label:{event.id}", actor, Command(verb), event.created_at)


def approved_at(pr: PullRequestNode, people: People) -> float:
    """When the writers last approved it, with none objecting, or it entered the merge queue."""
    verdicts: dict[str, ReviewNode] = {}
    for review in pr.reviews.items:
        actor = people.actor(review.author)
        if actor.can_write and review.state in ("APPROVED", "CHANGES_REQUESTED", "DISMISSED"):
            verdicts[actor.login] = review
    times = [pr.merge_queue_entry.enqueued_at] if pr.merge_queue_entry else []
    if not any(review.state == "CHANGES_REQUESTED" for review in verdicts.values()):
        approvals = [review for review in verdicts.values() if review.state == "APPROVED"]
        times += [review.submitted_at or review.created_at for review in approvals]
    return max(times, default=0)
