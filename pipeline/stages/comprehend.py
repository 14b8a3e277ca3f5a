"""Stage 1: freeze the spec and profile the repository."""

import asyncio
import re
from collections.abc import Mapping

from guardrails.ci.triggers import one_off_workflows
from guardrails.trust import may_command
from pipeline.actions import Comprehend, Comprehended, End
from pipeline.errors import Blocked
from pipeline.facts import FeedbackStatus, Spec
from pipeline.messages import stops
from pipeline.profile.detect import profile
from pipeline.profile.stale import stale_notes
from pipeline.rules.feedback import words
from pipeline.run import State
from pipeline.stages.context import Context
from pipeline.text.commands import Verb
from pipeline.text.spec_text import freeze, of_file

SPEC_LIMIT = 300_000

_PROSE = re.compile(r"(?i)\.(md|markdown|rst|txt|adoc)$")
_NOT_A_SPEC = re.compile(
    r"(?i)(^|/)(AGENTS|CLAUDE|SKILL|copilot-instructions|CMakeLists)\.|requirements.*\.txt$|^\.frankie/"
)
_SPEC_NAME = re.compile(
    r"(?i)(?<![a-z])(specs?|specification|plans?|design|rfcs?|prd|proposals?)(?![a-z])"
)


async def comprehend(action: Comprehend, context: Context) -> Comprehended | End:
    pr = context.snapshot
    for document in pr.documents:
        if document.foreign_edit_at >= context.run.orders.asked_at:
            return End(State.NEEDS_HUMAN, stops.edited_after_trigger(document.name))
    texts = {document.name: document.text for document in pr.documents}
    files = await _spec_files(context, mentioned_in="\n".join(texts.values()))
    text = freeze({**texts, **files})
    answers = _answers(context)
    if (size := len(text) + sum(map(len, answers.values()))) > SPEC_LIMIT:
        raise Blocked(
            f"The spec and its comments hold {size:,} characters, and the limit is {SPEC_LIMIT:,}."
        )
    trusted = await context.repo.files(pr.default_head)
    spec = Spec(
        text,
        "\n\n".join(answers.values()),
        tuple(files),
        await asyncio.to_thread(stale_notes, trusted),
    )
    one_off = await asyncio.to_thread(one_off_workflows, trusted, await context.repo.files(pr.head))
    return Comprehended(
        spec, await asyncio.to_thread(profile, trusted), frozenset(answers), one_off
    )


async def _spec_files(context: Context, mentioned_in: str) -> Mapping[str, str]:
    head = await context.repo.files(context.snapshot.head)
    changed = await context.repo.changed_paths(await context.fork_point(), context.snapshot.head)
    prose = [
        path
        for path in changed
        if path in head and _PROSE.search(path) and not _NOT_A_SPEC.search(path)
    ]
    known = context.run.spec.frozen.files if context.run.spec.frozen else ()
    if len(prose) < len(
        changed
    ):  # Beside code, prose is more often its documentation than its spec.
        prose = [
            path
            for path in prose
            if path in known or path in mentioned_in or _SPEC_NAME.search(path)
        ]
    return {path: of_file(head[path]) for path in prose}


def _answers(context: Context) -> dict[str, str]:
    """What writers have said in the conversation, and the instructions that came with their commands."""
    commands = {request.id for request in context.snapshot.requests}
    said = [
        (comment.at, comment.id, f"{comment.author.login}: {comment.body}")
        for comment in context.snapshot.comments
        if may_command(comment.author) and comment.body and comment.id not in commands
    ]
    starts = (
        r
        for r in context.snapshot.requests
        if may_command(r.actor) and r.command.verb is Verb.START
    )
    orders = [
        (r.at, r.id, f"{r.actor.login}: {text}")
        for r in starts
        if (text := words(r, context.snapshot))
    ]
    unheard = [
        (i.at, i.id, f"{i.author}: {i.text}")
        for i in context.run.feedback.untriaged
        if i.is_instruction
    ]
    # A command in a thread is about that thread's code, and is answered there.
    everything = sorted([*said, *orders, *unheard, *_taken_up_in_threads(context)])
    return {id: text for _, id, text in everything if not id.startswith("inline:")}


def _taken_up_in_threads(context: Context) -> list[tuple[float, str, str]]:
    """These requests may have amended the criteria, and new criteria must not undo them."""
    wanted = (FeedbackStatus.TO_FIX, FeedbackStatus.FIXING, FeedbackStatus.FIXED)
    threads = {
        item.thread
        for item in context.run.feedback.items
        if item.status in wanted and not item.by_bot
    }
    return [
        (
            comment.at,
            f"thread:{comment.id}",
            f"{comment.author.login}, on {thread.path}: {comment.body}",
        )
        for thread in context.snapshot.threads
        for comment in thread.comments
        if thread.id in threads and may_command(comment.author)
    ]
