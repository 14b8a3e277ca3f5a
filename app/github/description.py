"""Write Frankie's section of a description, and keep every word that people have written."""

from app.github import queries
from app.github.api import RepoApi
from guardrails.trust import bot_name
from pipeline.text.description import with_section

MOST_REPAIRS = 3  # Each is a write, which can meet another edit in its turn.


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

    # Also when nothing was written: a crash may have come between the last write and its check.
    for _ in range(MOST_REPAIRS):
        theirs = await _before_frankies_edits(api, current["node_id"], body)
        if theirs is None or with_section(theirs, section).split() == body.split():
            return
        body = with_section(theirs, section)
        await api.patch(path, {"body": body})


async def _before_frankies_edits(api: RepoApi, id: str, body: str) -> str | None:
    """The last version that someone else wrote. None unless the history ends in `body`."""
    history = (await queries.edit_history(api, id)).user_content_edits
    if not history or history.lost or not history.items:
        return None
    if history.items[0].body.split() != body.split():
        return None  # It lags, or someone has edited since, and that edit stands.
    frankie = bot_name(await api.github.slug())
    for revision in history.items:
        editor = revision.editor
        if not (editor and editor.is_bot and bot_name(editor.login) == frankie):
            return revision.body
    return None
