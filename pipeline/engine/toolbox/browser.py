"""A browser in the offline sandbox, for repositories that have pages to show."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from pipeline.engine.pictures import Picture
from pipeline.engine.toolbox.sandbox_calls import picture_from, reserve_seconds
from pipeline.engine.tools import Arguments, Illustrated, ToolContext, ToolError, lasting
from pipeline.ports.sandbox import Sandbox

BROWSER_SECONDS = 150
MAX_STEPS = 20

_PAGE = re.compile(
    r"\.(html?|[jt]sx|vue|svelte|astro|ejs|hbs|handlebars|pug|erb|haml|slim|twig|liquid|templ"
    r"|html\.(j2|jinja2?))$"
)
_NOT_THE_PRODUCT = re.compile(
    r"(^|/)(_*(docs?|tests?|spec|fixtures?|testdata|coverage|bench\w*|vendor|node_modules)_*)/"
)


class BrowserStep(Arguments):
    action: Literal["open", "click", "type", "press", "select", "hover", "wait", "resize"]
    target: str = Field(
        description="For open, a loopback URL. For resize, WIDTHxHEIGHT. Else a Playwright "
        'selector, such as role=button[name="Save"], text=Total or CSS.'
    )
    value: str = Field("", description="The text to type, key to press or option to select.")


BrowserSteps = Annotated[list[BrowserStep], Field(max_length=MAX_STEPS)]


@dataclass(frozen=True)
class PageView:
    text: str  # The address, the console's new messages and the accessibility tree.
    failure: str  # Why a step could not be taken. The later ones were not tried.
    screenshot: Picture | None


@lasting
async def browser(
    context: ToolContext,
    steps: BrowserSteps,
    screenshot: bool = False,
) -> str | Illustrated:
    """Take steps in a browser that stays open between calls; start the server with exec_start.
    Returns the page's accessibility tree and new console messages, and a screenshot if asked.
    Look at any visible change that you make."""
    seconds = reserve_seconds(context, BROWSER_SECONDS)
    view = await browse(context.sandbox, steps, screenshot, seconds)
    text = f"{view.failure}\n{view.text}".strip()
    if view.screenshot:
        return Illustrated(text, [view.screenshot])
    if view.failure:
        raise ToolError(text)
    return text


async def browse(
    sandbox: Sandbox,
    steps: Sequence[BrowserStep],
    screenshot: bool,
    seconds: float,
) -> PageView:
    """Take the steps in the sandbox's browser. Raises `ToolError` if there is no browser."""
    listed = [step.model_dump() for step in steps]
    answer = await sandbox.call("browse", steps=listed, screenshot=screenshot, seconds=seconds)
    if "error" in answer:
        raise ToolError(str(answer["error"]))
    picture = None
    if answer.get("screenshot"):
        picture = await picture_from(answer["screenshot"], "The screenshot")
    return PageView(str(answer.get("output", "")), str(answer.get("failure", "")), picture)


def has_pages(paths: Iterable[str]) -> bool:
    """Whether a repository's product has anything that a browser could show."""
    return any(_PAGE.search(path) and not _NOT_THE_PRODUCT.search(path) for path in paths)
