"""Stage 1: freeze the spec and profile the repository."""

import asyncio
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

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
from pipeline.stages.attachments import unread_in
from pipeline.stages.context import Context
from pipeline.stages.issue_origin import read_origin
from pipeline.text.commands import Verb
from pipeline.text.spec_text import freeze, is_edited, of_file, read_spec_file, source_text

SPEC_LIMIT = 300_000  # Characters.
SPEC_FILE_BYTES = 4 * SPEC_LIMIT  # More is refused before any of it is parsed.

_PROSE = re.compile(r"(?i)\.(md|markdown|rst|txt|adoc)$")
_NOT_A_SPEC = re.compile(
    r"(?i)(^|/)(AGENTS|CLAUDE|SKILL|copilot-instructions|CMakeLists)\."
    r"|requirements.*\.txt$|^\.frankie/"
)
_SPEC_NAME = re.compile(
    r"(?i)(?<![a-z])(specs?|specification|plans?|design|rfcs?|prd|proposals?)(?![a-z])"
)


class _Remark(NamedTuple):
    at: float
    id: str
    author: str
    text: str


async def comprehend(action: Comprehend, context: Context) -> Comprehended | End:
    pr = context.snapshot
    as_approved = await _issue_as_approved(context)
    for document in pr.documents:
        is_edited_since = document.foreign_edit_at >= context.run.orders.asked_at
        if is_edited_since and document.name not in as_approved:
            return End(State.NEEDS_HUMAN, stops.edited_after_trigger(document.name))
    texts = {document.name: document.text for document in pr.documents} | as_approved
    files = await _spec_files(context, mentioned_in="\n".join(texts.values()))
    text = freeze({**texts, **files})
    answers = _answers(context)
    size = len(text) + sum(map(len, answers.values()))
    if size > SPEC_LIMIT:
        raise Blocked(
            f"The spec and its comments hold {size:,} characters, and the limit is {SPEC_LIMIT:,}."
        )
    trusted = await context.repo.files(pr.default_head)
    spec = Spec(
        text,
        "\n\n".join(answers.values()),
        tuple(files),
        await asyncio.to_thread(stale_notes, trusted),
        unread=(*pr.unread_issues, *await context.repo.left_out(pr.head)),
    )
    spec = replace(spec, unread=(*spec.unread, *await unread_in(context, spec)))
    one_off = await asyncio.to_thread(one_off_workflows, trusted, await context.repo.files(pr.head))
    return Comprehended(
        spec, await asyncio.to_thread(profile, trusted), frozenset(answers), one_off
    )


async def _issue_as_approved(context: Context) -> dict[str, str]:
    """The earlier text of the issue that this came from, if a non-writer has edited it since.

    Only a writer's command on the issue itself shows that they have seen the edit.
    """
    origin = await read_origin(context)
    if not origin:
        return {}
    edits = {document.name: document.foreign_edit_at for document in context.snapshot.documents}
    edited_at = edits.get(origin.name, 0)
    if not edited_at or edited_at < context.run.orders.issue_seen_at:
        return {}
    frozen = context.run.spec.frozen
    last_frozen = source_text(frozen, origin.name) if frozen else ""
    return {origin.name: last_frozen or origin.text}


async def edited_spec_files(context: Context) -> list[str]:
    """The spec's files that no longer say what was frozen."""
    spec = context.run.spec.frozen
    if not spec or not spec.files:
        return []
    contents = await context.repo.read(context.snapshot.head, spec.files)

    def is_changed(path: str) -> bool:
        return is_edited(spec, path, of_file(contents.get(path, b""), path))

    return await asyncio.to_thread(lambda: list(filter(is_changed, spec.files)))


async def _spec_files(context: Context, mentioned_in: str) -> Mapping[str, str]:
    """The text of each file in the pull request that is part of its spec."""
    head = context.snapshot.head
    changed = await context.repo.changed_paths(await context.fork_point(), head)
    prose = [path for path in changed if _PROSE.search(path) and not _NOT_A_SPEC.search(path)]
    if len(prose) < len(changed):  # Beside code, prose is more often documentation than a spec.
        frozen = context.run.spec.frozen
        known = frozen.files if frozen else ()
        prose = [
            path
            for path in prose
            if path in known or path in mentioned_in or _SPEC_NAME.search(path)
        ]
    contents = await context.repo.read(head, prose)
    size = sum(map(len, contents.values()))
    if size > SPEC_FILE_BYTES:
        raise Blocked(
            f"The spec's {len(contents):,} files hold {size:,} bytes, "
            f"and the limit is {SPEC_LIMIT:,} characters."
        )
    return await asyncio.to_thread(_texts, contents)


def _texts(contents: Mapping[str, bytes]) -> dict[str, str]:
    return {path: read_spec_file(path, content) for path, content in contents.items()}


def _answers(context: Context) -> dict[str, str]:
    """What writers have said in the conversation and with their commands, by the comment's id."""
    said = [*_comments(context), *_instructions(context), *_taken_up_in_threads(context)]
    # A command in a thread is about that thread's code, and is answered there.
    return {
        remark.id: f"{remark.author}: {remark.text}"
        for remark in sorted(said)
        if not remark.id.startswith("inline:")
    }


def _comments(context: Context) -> Iterator[_Remark]:
    commands = {request.id for request in context.snapshot.requests}
    for comment in context.snapshot.comments:
        if may_command(comment.author) and comment.body and comment.id not in commands:
            yield _Remark(comment.at, comment.id, comment.author.login, comment.body)


def _instructions(context: Context) -> Iterator[_Remark]:
    for request in context.snapshot.requests:
        if may_command(request.actor) and request.command.verb is Verb.START:
            text = words(request, context.snapshot)
            if text:
                yield _Remark(request.at, request.id, request.actor.login, text)
    for item in context.run.feedback.untriaged:
        if item.is_instruction:
            yield _Remark(item.at, item.id, item.author, item.text)


def _taken_up_in_threads(context: Context) -> Iterator[_Remark]:
    """These requests may have amended the criteria, and new criteria must not undo them."""
    wanted = (FeedbackStatus.TO_FIX, FeedbackStatus.FIXING, FeedbackStatus.FIXED)
    items = context.run.feedback.items
    taken_up = {item.thread for item in items if item.status in wanted and not item.by_bot}
    for thread in context.snapshot.threads:
        if thread.id not in taken_up:
            continue
        for comment in thread.comments:
            if may_command(comment.author):
                author = f"{comment.author.login}, on {thread.path}"
                yield _Remark(comment.at, f"thread:{comment.id}", author, comment.body)
