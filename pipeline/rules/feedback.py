"""Enter new feedback in the ledger."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

from guardrails.trust import may_review
from pipeline.facts import Feedback, FeedbackStatus
from pipeline.hashing import digest
from pipeline.run import Run, State
from pipeline.snapshot import Comment, Request, Snapshot, Thread
from pipeline.text.commands import Verb, without_commands
from pipeline.text.markdown import clip, strip_hidden

TEXT_LIMIT = 30_000
REMARKS_BEFORE = 2


def gather(run: Run, pr: Snapshot) -> Run:
    """What is not triaged yet is read afresh at each look, so that an edit or a deletion counts."""
    if not run.comprehended or run.state in (State.IDLE, State.SPEC_INCOMPLETE, State.CANCELLED):
        return run
    resolved = {thread.id for thread in pr.threads if thread.resolved}
    triaged = (
        item
        for item in run.ledger
        if item.is_instruction or (item.fate and not _is_moot(item, resolved))
    )
    taken = [item for item in triaged if not _is_filled_in(item, pr)]
    known = run.handled | {item.id for item in taken}
    return replace(
        run, ledger=(*taken, *_from_conversation(run, pr, known), *_from_threads(pr, known, taken))
    )


def supersede(run: Run, items: list[Feedback]) -> Run:
    """A person's later word in a thread stands in for what is still open there. A question or thanks does not."""
    decisive = (
        item
        for item in items
        if not item.by_bot and item.fate not in (FeedbackStatus.ANSWERED, FeedbackStatus.NOTED)
    )
    threads = {item.thread for item in decisive if item.thread}
    ledger = (
        replace(old, fate=FeedbackStatus.NOTED) if old.is_open and old.thread in threads else old
        for old in run.ledger
    )
    return replace(run, ledger=tuple(ledger))


def instruction(request: Request, pr: Snapshot) -> Feedback | None:
    """What a `/frankie` asks for. In a thread, even a bare one means "do this"."""
    item = Feedback(
        request.id, request.actor.login, words(request, pr), request.at, is_instruction=True
    )
    for thread in pr.threads:
        if request.id in {comment.id for comment in thread.comments}:
            return replace(item, text=_transcript(thread, pr), thread=thread.id)
    return item if item.text else None


def words(request: Request, pr: Snapshot) -> str:
    """People often say what they want first, and end with the command."""
    bodies = (
        comment.body
        for comment in pr.comments
        if comment.id == request.id and comment.author.can_write
    )
    return next((body for body in bodies if not body.startswith("/")), request.command.text)


def _is_moot(item: Feedback, resolved: set[str]) -> bool:
    """It is forgotten and not settled, so that opening its thread again brings it back."""
    return item.is_open and item.thread in resolved


def _is_filled_in(item: Feedback, pr: Snapshot) -> bool:
    """A bot often edits its findings into the comment in which it said that it had begun."""
    return item.placeholder and any(
        c.id == item.id and digest(c.body) != item.wording for c in pr.comments
    )


def _heard(comments: Iterable[Comment], pr: Snapshot) -> list[Comment]:
    """`/frankie resume` is no feedback, but the rest of its comment is. The command has taken the comment's id."""
    commands = {request.id for request in pr.requests if request.command.verb is not Verb.START}
    said = (
        replace(c, id=f"{c.id}:rest", body=without_commands(c.body)) if c.id in commands else c
        for c in comments
    )
    return [comment for comment in said if _counts(comment, pr)]


def _from_conversation(run: Run, pr: Snapshot, known: frozenset[str]) -> Iterator[Feedback]:
    heard = sorted(_heard(pr.comments, pr), key=lambda comment: comment.at)
    for index, comment in enumerate(heard):
        if comment.id not in known:
            place = "approved the pull request" if comment.approves else "commented"
            before = "".join(_remark(earlier, run) for earlier in heard[:index][-REMARKS_BEFORE:])
            yield _item(comment, f"{before}{comment.author.login} {place}:\n{comment.body}")


def _remark(comment: Comment, run: Run) -> str:
    """A "yes, do that" means nothing without what came before."""
    replies = [
        f"frankie: {item.reply}" for item in run.ledger if item.id == comment.id and item.reply
    ]
    said = [f"{comment.author.login}: {comment.body}", *replies]
    return "".join(f"(Earlier, for context only) {clip(text, 1500)}\n\n" for text in said)


def _from_threads(pr: Snapshot, known: frozenset[str], taken: list[Feedback]) -> Iterator[Feedback]:
    for thread in (thread for thread in pr.threads if not thread.resolved):
        heard = _heard(thread.comments, pr)
        # An item stands for the comments before it too, even once its own is deleted.
        since = max((item.at for item in taken if item.thread == thread.id), default=0)
        if fresh := [
            c
            for c in takewhile(lambda comment: comment.id not in known, reversed(heard))
            if c.at >= since
        ]:
            # A bot that answers in a person's thread is still a bot, or it could re-arm the run for ever.
            author = next(
                (comment.author for comment in fresh if not comment.author.is_bot), fresh[0].author
            )
            item = _item(replace(fresh[0], author=author), _transcript(thread, pr))
            yield replace(
                item, thread=thread.id, bots_thread=all(comment.author.is_bot for comment in heard)
            )


def _transcript(thread: Thread, pr: Snapshot) -> str:
    lines = (
        f"lines {thread.start_line}-{thread.line}" if thread.start_line else f"line {thread.line}"
    )
    place = (
        "on code that has changed since"
        if thread.outdated
        else lines
        if thread.line
        else "on the whole file"
    )
    said = [
        f"{c.author.login}: {strip_hidden(c.body)}"
        for c in thread.comments
        if _counts(c, pr) or c.author.is_frankie
    ]
    return clip(
        "\n\n".join([f"Review thread in {thread.path}, {place}:\n{thread.hunk}", *said]), TEXT_LIMIT
    )


def _counts(comment: Comment, pr: Snapshot) -> bool:
    return bool(comment.body) and may_review(comment.author, pr.bots)


def _item(comment: Comment, text: str) -> Feedback:
    author, text = comment.author, clip(text, TEXT_LIMIT + 100)
    return Feedback(
        comment.id,
        author.login,
        text,
        comment.at,
        by_bot=author.is_bot,
        wording=digest(comment.body),
    )
