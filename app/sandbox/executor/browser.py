"""The system's Chromium: driven for the model, and put where a repository's Playwright looks."""

import json
import select
import shutil
import subprocess
from pathlib import Path
from typing import Any

from . import JsonReply, Refusal
from .background import LastingProcess, LastingProcesses
from .layout import Layout

# Playwright's driver, with a Node of its own. It is at this path on one machine and on Lambda.
DRIVER = Path("/opt/frankie/playwright")
PROGRAMS = ("chromium", "chromium-browser")
_SYSTEM_PATH = "/usr/local/bin:/usr/bin"  # What a sandbox sees of the machine.

# Where package managers put Playwright's list of the browsers that it wants.
_BROWSER_LISTS = (
    "node_modules/playwright-core/browsers.json",
    "node_modules/*/node_modules/playwright-core/browsers.json",
    "node_modules/.*/playwright-core*/node_modules/playwright-core/browsers.json",
)
_PYTHON_BROWSER_LIST = "venv/lib/*/site-packages/playwright/driver/package/browsers.json"

# The program's path in a browser's folder, which has varied with the version and the processor.
_EXECUTABLES = (
    "chrome-linux/chrome",
    "chrome-linux64/chrome",
    "chrome-linux-arm64/chrome",
    "chrome-linux/headless_shell",
    "chrome-headless-shell-linux64/chrome-headless-shell",
    "chrome-headless-shell-linux-arm64/chrome-headless-shell",
)


def find_chromium() -> str | None:
    for program in PROGRAMS:
        found = shutil.which(program, path=_SYSTEM_PATH)
        if found:
            return found
    return None


class Browser:
    """One page, kept open by `browser.cjs`, which answers a line of JSON with another."""

    def __init__(self, layout: Layout, background: LastingProcesses) -> None:
        self._layout = layout
        self._background = background
        self._process: LastingProcess | None = None

    def browse(self, steps: list[dict[str, Any]], screenshot: bool, seconds: float) -> JsonReply:
        if not self._process or not self._process.is_running:
            self._process = self._start()
        process = self._process
        child = process.child
        assert child.stdin and child.stdout
        child.stdin.write(json.dumps({"steps": steps, "screenshot": screenshot}).encode() + b"\n")
        child.stdin.flush()

        has_answered, _, _ = select.select([child.stdout], [], [], seconds)
        line = child.stdout.readline() if has_answered else b""
        if not line:
            process.kill("")
            how = "died" if has_answered else f"gave no answer in {seconds:.0f} s"
            raise Refusal(f"The browser {how}, and was closed.\n{process.new_output()[-2000:]}")
        return dict(json.loads(line))

    def _start(self) -> LastingProcess:
        chromium = find_chromium()
        if not chromium or not DRIVER.is_dir():
            raise Refusal("Chromium is not installed on this machine.")
        script = Path(__file__).with_name("browser.cjs")
        command = [str(DRIVER / "node"), str(script), str(DRIVER / "package"), chromium]
        return self._background.spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def offer_chromium_to_playwright(layout: Layout) -> None:
    """Link the system's Chromium in place of each build that an installed Playwright lacks."""
    chromium = find_chromium()
    browsers = Path(layout.env["PLAYWRIGHT_BROWSERS_PATH"])
    # A plan may set it to 0, which tells Playwright to keep them in its own package.
    if not chromium or not browsers.is_absolute():
        return
    for name in _wanted_builds(layout):
        folder = browsers / name
        if folder.exists():
            continue
        for executable in _EXECUTABLES:
            (folder / executable).parent.mkdir(parents=True, exist_ok=True)
            (folder / executable).symlink_to(chromium)
        (folder / "INSTALLATION_COMPLETE").touch()
        (folder / "DEPENDENCIES_VALIDATED").touch()


def _wanted_builds(layout: Layout) -> set[str]:
    """The names of the folders in which the installed versions of Playwright expect Chromium."""
    lists = list(layout.installed.glob(_PYTHON_BROWSER_LIST))
    for project in (layout.work, *layout.work.glob("*/"), *layout.work.glob("*/*/package.json")):
        folder = project if project.is_dir() else project.parent
        for pattern in _BROWSER_LISTS:
            lists += folder.glob(pattern)

    names = set()
    for file in lists:
        for build in json.loads(file.read_text()).get("browsers", []):
            if build.get("name") in ("chromium", "chromium-headless-shell"):
                names.add(f"{build['name'].replace('-', '_')}-{int(build['revision'])}")
    return names
