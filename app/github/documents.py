"""The parts of a spec that GitHub holds: the pull request's description, and linked issues.

Review bots write summaries into descriptions. What a listed bot has written there is no part of
the spec, and its edit neither counts as a stranger's nor hides the edit before it. The same goes
for Frankie's own section.
"""

from collections.abc import Collection, Sequence
from difflib import SequenceMatcher

from app.github import queries
from app.github.api import RepoApi
from app.github.nodes import ActorNode, DocumentNode, IssueNode, RevisionNode
from app.github.parse import People
from guardrails.trust import bot_name
from pipeline.snapshot import Document
from pipeline.text.commands import Verb, parse, without_commands
from pipeline.text.description import without_section
from pipeline.text.hidden import plain_text, strip_hidden

HISTORY_SECONDS = 3600


async def without_bots_edits(api: RepoApi, node: DocumentNode, bots: Collection[str]) -> None:
    """Put the node's title and body back to what people made of them."""
    frankie = [await api.github.slug()]
    renames = node.renames.nodes
    while renames and renames[-1] and _is_listed(renames[-1].actor, [*bots, *frankie]):
        node.title = renames[-1].previous_title
        renames.pop()
    may_be_a_bots = bool(bots) or _is_listed(node.editor, frankie)
    revisions = await _revisions(api, node) if node.last_edited_at and may_be_a_bots else []
    node.body = without_section(node.body)
    if not revisions:
        return  # A bot's edit then counts as any stranger's does.
    original, *edits = revisions
    # A bot that opened the pull request wrote the spec, so its edits are edits of the spec.
    author = [bot_name(original.editor.login)] if original.editor else []
    reviewers = [bot for bot in bots if bot_name(bot) not in author]
    while edits and _is_listed(edits[-1].editor, [*reviewers, *frankie]):
        edits.pop()
    node.body = without_section(_peoples_lines(original, edits, reviewers))
    node.editor = edits[-1].editor if edits else None
    node.last_edited_at = edits[-1].edited_at if edits else None


def document(name: str, node: DocumentNode, people: People) -> Document:
    edits = [(node.editor, node.last_edited_at or 0)]
    edits += [(rename.actor, rename.created_at) for rename in node.renames.items[-1:]]
    by_strangers = [at for who, at in edits if not people.actor(who).can_write]
    parts = [f"# {plain_text(node.title)}", strip_hidden(node.body)]
    if isinstance(node, IssueNode) and node.comments:
        comments = [people.comment("comment", comment) for comment in node.comments.items]
        for comment in comments:
            if comment.author.can_write and _says_something(comment.body):
                parts.append(f"### Comment by {comment.author.login}\n\n{comment.body}")
    return Document(name, "\n\n".join(parts).strip(), max(by_strangers, default=0))


def _says_something(comment: str) -> bool:
    """Whether there is more to a comment than a command such as `/frankie status`."""
    command = parse(comment)
    if command and command.verb is Verb.START and command.text:
        return True
    return bool(without_commands(comment))


async def _revisions(api: RepoApi, node: DocumentNode) -> list[RevisionNode]:
    """Each version of the body, oldest first. Empty unless they are whole and end in this one."""
    key = ("edits", node.id, node.last_edited_at, hash(node.body))
    history = await api.github.remember(
        key, HISTORY_SECONDS, lambda: queries.edit_history(api, node.id)
    )
    edits = history.user_content_edits
    if edits and edits.nodes and not edits.lost and edits.items[0].body == node.body:
        return edits.items[::-1]
    api.github.forget(key)  # It may only be lagging.
    return []


def _peoples_lines(
    original: RevisionNode, edits: Sequence[RevisionNode], bots: Collection[str]
) -> str:
    """The last version, less each line that a bot added and that nobody has changed since."""
    lines = original.body.splitlines()
    by_bot = [False] * len(lines)
    for edit in edits:
        new_lines = edit.body.splitlines()
        new_by_bot = [_is_listed(edit.editor, bots)] * len(new_lines)
        for old, new, size in SequenceMatcher(None, lines, new_lines).get_matching_blocks():
            new_by_bot[new : new + size] = by_bot[old : old + size]
        lines = new_lines
        by_bot = new_by_bot
    if not any(by_bot):
        return edits[-1].body if edits else original.body
    return "\n".join(line for line, is_bots in zip(lines, by_bot, strict=True) if not is_bots)


def _is_listed(who: ActorNode | None, bots: Collection[str]) -> bool:
    return who is not None and who.is_bot and bot_name(who.login) in map(bot_name, bots)
