"""The browser: does the system's Chromium start in a sandbox?"""

from handlers.doctor.diagnostics import Diagnostic
from pipeline.engine.toolbox.browser import browse
from pipeline.engine.tools import ToolError
from pipeline.ports.sandbox import Sandbox

_SECONDS = 60
_HOW_TO_INSTALL = (
    "Install your system's Chromium, as with `apt install chromium fonts-liberation`. "
    "Ubuntu's snap cannot run in the sandbox: use a .deb build, or Frankie's container image."
)


async def examine_browser(sandbox: Sandbox) -> Diagnostic:
    """Only a warning: without a browser, all but visible changes and browser tests still work."""
    try:
        await browse(sandbox, steps=[], screenshot=False, seconds=_SECONDS)
    except ToolError as error:
        problem = f"Workers cannot look at pages, and browser tests are left to CI.\n{error}"
        return Diagnostic("browser", "warning", problem, _HOW_TO_INSTALL)
    return Diagnostic("browser", "ok", "Chromium starts in the sandbox.")
