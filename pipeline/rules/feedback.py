"""Enter new feedback in the ledger."""

from collections.abc import Iterator
from dataclasses import replace

from guardrails.trust import may_review
from pipeline.facts import Fate, Feedback
from pipeline.run import Run, State
from pipeline.snapshot import Comment, Snapshot, Thread


def gather(run: Run, pr: Snapshot) -> Run:
    if not run.comprehended or run.state in (State.IDLE, State.SPEC_INCOMPLETE, State.CANCELLED):
        return run
    new = [*_from_conversation(run, pr), *_from_threads(run, pr)]
    # A thread is one item: its newest comment stands in for an earlier one that is not yet acted on.
    settled = {item.thread for item in new if item.thread} | {thread.id for thread in pr.threads if thread.resolved}
    kept = [item for item in run.ledger if item.thread not in settled or item.fate not in (None, Fate.TO_FIX)]
    return replace(run, ledger=(*kept, *new), handled=run.handled | {item.id for item in new})


def _from_conversation(run: Run, pr: Snapshot) -> Iterator[Feedback]:
    for comment in pr.comments:
        if comment.id not in run.handled and _counts(comment, pr):
            place = "approved the pull request" if comment.approves else "commented"
            yield _item(comment, f"{comment.author.login} {place}:\n{comment.body}")


def _from_threads(run: Run, pr: Snapshot) -> Iterator[Feedback]:
    for thread in pr.threads:
        heard = [comment for comment in thread.comments if _counts(comment, pr)]
        if heard and not thread.resolved and heard[-1].id not in run.handled:
            only_bots = all(comment.author.is_bot for comment in heard)
            yield replace(_item(heard[-1], _transcript(thread, pr)), thread=thread.id, by_bot=only_bots)


def _transcript(thread: Thread, pr: Snapshot) -> str:
    lines = f"lines {thread.start_line}-{thread.line}" if thread.start_line else f"line {thread.line}"
    place = "on code that has changed since" if thread.outdated else lines
    said = [f"{c.author.login}: {c.body}" for c in thread.comments if _counts(c, pr) or c.author.is_frankie]
    return "\n\n".join([f"Review thread in {thread.path}, {place}:\n{thread.hunk}", *said])


def _counts(comment: Comment, pr: Snapshot) -> bool:
    return bool(comment.body) and may_review(comment.author, pr.bots)


def _item(comment: Comment, text: str) -> Feedback:
    return Feedback(comment.id, comment.author.login, text, comment.at, by_bot=comment.author.is_bot)
