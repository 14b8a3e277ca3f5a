"""The step of `absorb` that turns comments and review threads into feedback."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, takewhile

from guardrails.trust import may_review
from pipeline.facts import Feedback
from pipeline.hashing import digest
from pipeline.rules.withdrawals import withdraw
from pipeline.run import Run
from pipeline.snapshot import Comment, Request, Snapshot, Thread
from pipeline.text.commands import Verb, without_commands
from pipeline.text.hidden import strip_hidden
from pipeline.text.markdown import clip

TEXT_LIMIT = 30_000
COMMENTS_OF_CONTEXT = 2

# The whole comment belongs to such a command.
_TAKE_THE_REST = (Verb.START, Verb.UNCLEAR_CANCEL, Verb.ASK, Verb.REMEMBER)


def gather(run: Run, pr: Snapshot, now: float) -> Run:
    """Keep what is triaged, and read the rest afresh, so that an edit or a deletion counts."""
    if not run.spec.comprehended or run.lifecycle.needs_restart:
        return run
    withdrawn = _withdrawn(run, pr)
    run = withdraw(run, withdrawn)
    kept = [item for item in run.feedback.items if item not in withdrawn and _is_kept(item, pr)]
    known = run.orders.handled | {item.id for item in kept}
    items = (*kept, *_from_conversation(run, pr, known), *_from_threads(pr, known, kept))
    return replace(run, feedback=replace(run.feedback, items=items))


def instruction(request: Request, pr: Snapshot) -> Feedback | None:
    """What a `/frankie` asks for, if anything. In a thread, even a bare one means "do this"."""
    text = words(request, pr)
    item = Feedback(request.id, request.actor.login, text, request.at, is_instruction=True)
    for thread in pr.threads:
        if any(comment.id == request.id for comment in thread.comments):
            return replace(item, text=_transcript(thread, pr), thread=thread.id)
    return item if text else None


def words(request: Request, pr: Snapshot) -> str:
    """The text that goes with a command: its whole comment, if that does not begin with it.

    People often say what they want first, and end with the command.
    """
    for comment in pr.comments:
        if comment.id == request.id and comment.author.can_write:
            return request.command.text if comment.body.startswith("/") else comment.body
    return request.command.text


def _is_kept(item: Feedback, pr: Snapshot) -> bool:
    """Whether `item` stays as it is stored. The others are read again."""
    if _is_filled_in(item, pr):
        return False
    return item.is_instruction or item.status is not None


def _withdrawn(run: Run, pr: Snapshot) -> list[Feedback]:
    """The unfinished requests whose thread was resolved, or whose comment was deleted or edited.

    They are forgotten, so an edited comment or a reopened thread is read as new.
    """
    unfinished = [item for item in run.feedback.items if item.is_unfinished]
    if not unfinished:
        return []
    resolved = {thread.id for thread in pr.threads if thread.resolved}
    comments = [*pr.comments, *chain.from_iterable(thread.comments for thread in pr.threads)]
    wordings = {comment.id: digest(comment.body) for comment in _heard(comments, pr)}

    def is_withdrawn(item: Feedback) -> bool:
        if item.is_instruction:  # A command stands, whatever becomes of its comment.
            return False
        if item.thread in resolved:
            return True
        if item.by_bot:  # Bots edit their comments to show progress.
            return bool(item.wording) and item.id not in wordings
        return bool(item.wording) and wordings.get(item.id) != item.wording

    return [item for item in unfinished if is_withdrawn(item)]


def _is_filled_in(item: Feedback, pr: Snapshot) -> bool:
    """Whether a bot has edited its findings into the comment which said that it had begun."""
    if not item.placeholder:
        return False
    return any(
        comment.id == item.id and digest(comment.body) != item.wording for comment in pr.comments
    )


def _heard(comments: Iterable[Comment], pr: Snapshot) -> list[Comment]:
    """The comments that are feedback. `/frankie resume` is none, but the rest of its comment is."""
    commands = {request.id for request in pr.requests if request.command.verb not in _TAKE_THE_REST}
    heard = []
    for comment in comments:
        if comment.id in commands:  # The command has taken the comment's id.
            comment = replace(comment, id=f"{comment.id}:rest", body=without_commands(comment.body))
        if _counts(comment, pr):
            heard.append(comment)
    return heard


def _from_conversation(run: Run, pr: Snapshot, known: frozenset[str]) -> Iterator[Feedback]:
    heard = sorted(_heard(pr.comments, pr), key=lambda comment: comment.at)
    for index, comment in enumerate(heard):
        if comment.id in known:
            continue
        # A "yes, do that" means nothing without what came before.
        earlier = heard[max(0, index - COMMENTS_OF_CONTEXT) : index]
        context = "".join(_as_context(other, run) for other in earlier)
        action = "approved the pull request" if comment.approves else "commented"
        yield _item(comment, f"{context}{comment.author.login} {action}:\n{comment.body}")


def _as_context(comment: Comment, run: Run) -> str:
    """An earlier comment, and Frankie's reply to it."""
    said = [f"{comment.author.login}: {comment.body}"]
    for item in run.feedback.items:
        if item.id == comment.id and item.reply:
            said.append(f"frankie: {item.reply}")
    return "".join(f"(Earlier, for context only) {clip(text, 1500)}\n\n" for text in said)


def _from_threads(pr: Snapshot, known: frozenset[str], kept: list[Feedback]) -> Iterator[Feedback]:
    """One item for each open thread that has new comments."""
    for thread in pr.threads:
        if thread.resolved:
            continue
        heard = _heard(thread.comments, pr)
        # An item stands for the comments before it too, even once its own is deleted.
        since = max((item.at for item in kept if item.thread == thread.id), default=0)
        unknown = takewhile(lambda comment: comment.id not in known, reversed(heard))
        newest_first = [comment for comment in unknown if comment.at >= since]
        if not newest_first:
            continue
        # A bot's answer in a person's thread is still a bot's, or it could renew budgets for ever.
        people = [comment.author for comment in newest_first if not comment.author.is_bot]
        newest = replace(newest_first[0], author=people[0]) if people else newest_first[0]
        item = _item(newest, _transcript(thread, pr))
        only_bots = all(comment.author.is_bot for comment in heard)
        yield replace(item, thread=thread.id, bots_thread=only_bots)


def _transcript(thread: Thread, pr: Snapshot) -> str:
    parts = [f"Review thread in {thread.path}, {_place(thread)}:\n{thread.hunk}"]
    for comment in thread.comments:
        if _counts(comment, pr) or comment.author.is_frankie:
            parts.append(f"{comment.author.login}: {strip_hidden(comment.body)}")
    return clip("\n\n".join(parts), TEXT_LIMIT)


def _place(thread: Thread) -> str:
    if thread.outdated:
        return "on code that has changed since"
    if not thread.line:
        return "on the whole file"
    if thread.start_line:
        return f"lines {thread.start_line}-{thread.line}"
    return f"line {thread.line}"


def _counts(comment: Comment, pr: Snapshot) -> bool:
    """Whether a writer or a listed bot has said something in it."""
    return bool(comment.body) and may_review(comment.author, pr.bots)


def _item(comment: Comment, text: str) -> Feedback:
    return Feedback(
        comment.id,
        comment.author.login,
        clip(text, TEXT_LIMIT + 100),
        comment.at,
        by_bot=comment.author.is_bot,
        wording=digest(comment.body),
    )
