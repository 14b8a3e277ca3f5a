"""Pictures of a visible change for the receipt. The reviewer gives the steps, Frankie the rest."""

import logging
from contextlib import aclosing
from typing import Annotated

import msgspec
from pydantic import Field

from pipeline.attachments.taken import TakenPictures, decode_pictures, stored_name
from pipeline.engine.pictures import Picture
from pipeline.engine.toolbox.background import START_SECONDS
from pipeline.engine.toolbox.browser import (
    BROWSER_SECONDS,
    BrowserSteps,
    PageView,
    browse,
    has_pages,
)
from pipeline.engine.tools import Illustrated, Tool, ToolContext, ToolError, tool
from pipeline.errors import Blocked
from pipeline.facts import BeforeAndAfter
from pipeline.ports.sandbox import SetUpFailed
from pipeline.stages.context import Context
from pipeline.verification.tree_checks import TreeChecks

log = logging.getLogger(__name__)

TEXT_SHOWN = 6000


async def offers_browser(context: Context) -> bool:
    """Whether there is a browser, and the repository has anything to show in it."""
    if not context.services.has_browser:
        return False
    return has_pages(await context.repo.blobs(context.snapshot.head))


async def picture_tools(context: Context, base: TreeChecks, head: TreeChecks) -> list[Tool]:
    """The reviewer's screenshot tool. None without a browser, or in a repository with no pages."""

    @tool
    async def before_and_after(
        tools: ToolContext,
        command: Annotated[str, Field(max_length=6000)],
        steps: BrowserSteps,
        caption: Annotated[str, Field(max_length=200)],
    ) -> Illustrated:
        """If the change is visible, call this before you decide. On the base and then the head, it
        starts the app with `command`, takes the steps in a browser, and takes a screenshot. You
        see both, and the pair from your last call goes on the receipt."""
        tools.deadline.need(2 * (START_SECONDS + BROWSER_SECONDS))
        before, before_text = await _view(context, base, command, steps)
        after, after_text = await _view(context, head, command, steps)
        if after.failure or not after.screenshot or not before.screenshot:
            raise ToolError(f"No pictures were kept.\n[base]\n{before_text}\n[head]\n{after_text}")

        # A step may fail on the base, which lacks what the change adds. Its picture shows that.
        taken = TakenPictures(caption, before.screenshot, after.screenshot)
        await context.put(stored_name(context.snapshot.head), msgspec.msgpack.encode(taken))
        lines = ["The base, then the head.", before.failure, f"[head]\n{after_text}"]
        if taken.before == taken.after:
            lines.insert(0, "The pictures are the same, so the receipt will not show them.")
        return Illustrated("\n".join(filter(None, lines)), [taken.before, taken.after])

    return [before_and_after] if await offers_browser(context) else []


async def published_pictures(context: Context) -> BeforeAndAfter | None:
    """Publish the pair that was taken of this head, if there is one and it shows a difference."""
    stored = await context.get(stored_name(context.snapshot.head))
    if not stored:
        return None
    taken = decode_pictures(stored)
    if taken.before == taken.after:
        return None
    before = _file_name("before", taken.before)
    after = _file_name("after", taken.after)
    try:
        urls = await context.pr.publish({before: taken.before.content, after: taken.after.content})
    except Blocked as error:  # The dashboard still has them.
        log.warning("The receipt's pictures were not published: %s", error)
        urls = {}
    return BeforeAndAfter(taken.caption, urls.get(before, ""), urls.get(after, ""))


async def _view(
    context: Context,
    checks: TreeChecks,
    command: str,
    steps: BrowserSteps,
) -> tuple[PageView, str]:
    """The page in a fresh copy of the tree, and all that its server and the browser said."""
    try:
        environment = await checks.environment()
    except SetUpFailed as error:
        raise ToolError(f"Set-up failed.\n{error}") from error
    async with aclosing(context.sandbox(checks.tree, environment)) as sandbox:
        started = await sandbox.call("start", command=command, seconds=START_SECONDS)
        view = await browse(sandbox, steps, screenshot=True, seconds=BROWSER_SECONDS)
    parts = [view.failure, view.text[:TEXT_SHOWN]]
    if view.failure:
        server_said = str(started.get("output") or started.get("error"))
        parts.append(server_said[-TEXT_SHOWN:])
    return view, "\n".join(filter(None, parts))


def _file_name(stem: str, picture: Picture) -> str:
    return f"{stem}.{picture.media_type.removeprefix('image/')}"
