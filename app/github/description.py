"""Write Frankie's section of a description, and keep every word that people have written."""

from collections.abc import Sequence

from app.github import queries
from app.github.api import RepoApi
from app.github.nodes import RevisionNode
from guardrails.trust import bot_name
from pipeline.errors import Unavailable
from pipeline.text.description import with_section

MOST_REPAIRS = 3  # Each is a write, which can meet another edit in its turn.
LAG_SECONDS = 30


async def write_description(api: RepoApi, number: int, section: str, title: str) -> None:
    """GitHub cannot compare and swap, so read at the last moment, and check afterwards."""
    path = f"pulls/{number}"
    current = await api.get(path)
    body = with_section(current["body"] or "", section)
    changes = {}
    if body != (current["body"] or ""):
        changes["body"] = body
    if title and title != current["title"]:
        changes["title"] = title
    if changes:
        await api.patch(path, changes)
    has_written = "body" in changes

    # Also when nothing was written: the last write may not have been checked, after a lag or crash.
    for _ in range(MOST_REPAIRS):
        history = (await queries.edit_history(api, current["node_id"])).user_content_edits
        if not history or history.lost:
            return
        if not history.items or history.items[0].body.split() != body.split():
            # It lags, or someone has edited since, and that edit stands. The next try has nothing
            # to write, so a history that never catches up costs one wait.
            if has_written:
                raise Unavailable("GitHub does not show the description's edit yet", LAG_SECONDS)
            return
        theirs = await _before_frankies_edits(api, history.items)
        if theirs is None or with_section(theirs, section).split() == body.split():
            return
        body = with_section(theirs, section)
        await api.patch(path, {"body": body})
        has_written = True


async def _before_frankies_edits(api: RepoApi, revisions: Sequence[RevisionNode]) -> str | None:
    """The last version that someone else wrote."""
    frankie = bot_name(await api.github.slug())
    for revision in revisions:
        editor = revision.editor
        if not (editor and editor.is_bot and bot_name(editor.login) == frankie):
            return revision.body
    return None
