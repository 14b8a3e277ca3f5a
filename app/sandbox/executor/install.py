"""Install a repository's dependencies."""

import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import Refusal
from .browser import offer_chromium_to_playwright
from .builds import StepWatch
from .layout import Layout
from .shell import Shell
from .tree import WorkTree

# Each Python of the environment runs this file, which is there only during a run of the tests.
# A variable would not do: a wrapper could replace it, and a test could see it.
STARTUP = (
    "import os; os.path.exists({hook!r}) and exec(compile("
    "__import__('pathlib').Path({hook!r}).read_bytes(), '<startup>', 'exec'), "
    "dict(__name__='startup', __file__={hook!r}))\n"
)

_ONLINE = {
    "UV_NO_SYNC": "0",
    "UV_OFFLINE": "0",
    "UV_LINK_MODE": "copy",
    "npm_config_fetch_retries": "2",
    "NO_COLOR": "1",
}
_USES_PYTHON = re.compile(r"\b(pip3?|uv|poetry|pdm|pipenv|make)\b")
_SECRET_NAME = re.compile(r"(?i)token|pass|secret|key$|auth$")
_PASSWORD_IN_URL = re.compile(r"://(?:[^/\s:@]*:)?([^/\s@]+)@")


def set_up(
    tree: WorkTree,
    shell: Shell,
    steps: list[dict[str, Any]],
    seconds: float,
    env: dict[str, str],
    proxy: str = "",
) -> list[str] | None:
    """Run the steps. The folder env then holds what they installed, and left in the tree.

    Returns the tree's files that the environment rests on, if that can be told.
    """
    from .relay import relay_to  # No other sandbox pays for its imports.

    layout = shell.layout
    deadline = time.monotonic() + seconds
    env = _ONLINE | _for_node(layout) | env
    if proxy:
        env |= relay_to(proxy)

    venv_step = _venv_step(layout.work, steps)
    watch = StepWatch(tree, shell)
    for step in itertools.chain([venv_step], steps, _editable_steps(layout)):
        result = watch.run(step, deadline - time.monotonic(), env)
        if result.exit:
            said = f"$ {step['command']}\n{result.output[-6000:]}\n{result.stopped}"
            raise Refusal(said.strip())
        offer_chromium_to_playwright(layout)  # After each step, as the next may ask for it.

    watch.find_project_builds(deadline - time.monotonic(), env)
    inputs = watch.finish()
    _keep_products(tree, layout)
    _add_startup_hooks(layout)
    _refuse_kept_credentials(layout.installed, env)
    return inputs


def _for_node(layout: Layout) -> dict[str, str]:
    """Spare npm's install scripts the downloads that they do not need."""
    # These browsers would go to the home folder, which is not kept.
    variables = {"CYPRESS_INSTALL_BINARY": "0", "PUPPETEER_SKIP_DOWNLOAD": "true"}
    node = shutil.which("node", path=layout.env["PATH"])
    prefix = Path(node or "/").resolve().parent.parent
    if (prefix / "include/node/node.h").is_file():  # To compile a native module against.
        variables["npm_config_nodedir"] = str(prefix)
    return {name: value for name, value in variables.items() if name not in layout.env}


def _add_startup_hooks(layout: Layout) -> None:
    """Hook every virtual environment: Frankie's own, and any that set-up has made in the tree."""
    line = STARTUP.format(hook=str(layout.root / "reports/hooks/startup.py"))
    for venv in ("*", "products/*", "products/*/*", "products/*/*/*"):
        for marker in layout.installed.glob(f"{venv}/pyvenv.cfg"):
            for packages in marker.parent.glob("lib/*/site-packages"):
                (packages / "frankie.pth").write_text(line)


def _venv_step(work: Path, steps: list[dict[str, Any]]) -> dict[str, str]:
    """The step that makes the Python environment."""
    seed = "--seed " if _may_need_pip(work, steps) else ""
    as_the_tree_asks = f'uv venv -q {seed}"$VIRTUAL_ENV"'
    plain = f"{as_the_tree_asks} --clear --no-project --no-config --python python3"
    command = f"{as_the_tree_asks} || {plain}" if steps else plain
    return {"command": command, "cwd": "."}


def _may_need_pip(work: Path, steps: list[dict[str, Any]]) -> bool:
    """Whether to install pip. That takes Python's registry, which others must not depend on."""
    is_python = (work / "pyproject.toml").exists() or (work / "setup.py").exists()
    return any(is_python or _USES_PYTHON.search(step["command"]) for step in steps)


def _editable_steps(layout: Layout) -> Iterator[dict[str, str]]:
    """Steps that install again, in editable form, each project of the tree that was copied.

    After `pip install .` the tests would import a copy of the old source, and pass whatever the
    change.
    """
    records = list(layout.installed.glob("venv/lib/*/site-packages/*.dist-info/direct_url.json"))
    for record in records:
        origin = json.loads(record.read_text())
        is_copy = "dir_info" in origin and not origin["dir_info"].get("editable")
        if is_copy and f"{origin['url']}/".startswith(f"{layout.work.as_uri()}/"):
            url = shlex.quote(origin["url"])
            yield {"command": f"uv pip install -q --no-deps -e {url}", "cwd": "."}


def _keep_products(tree: WorkTree, layout: Layout) -> None:
    """Move what set-up left in the tree, such as node_modules, into the environment."""
    tree.remove_checkout()
    shutil.move(layout.work, layout.installed / "products")


def _refuse_kept_credentials(installed: Path, env: dict[str, str]) -> None:
    """Fail if a credential is in the environment, which the model and the checks will see."""
    telling = [value for value in credentials(env) if len(value) > 7]  # Others occur by chance.
    lines = "\n".join(telling).split("\n")
    patterns = "\n".join(filter(None, lines))
    if not patterns:
        return
    search = ["grep", "-rlFa", "-D", "skip", "-f", "-", "."]
    found = subprocess.run(search, cwd=installed, input=patterns.encode(), capture_output=True)
    if found.stdout:
        files = os.fsdecode(found.stdout[:2000])
        raise Refusal(f"Set-up left a registry credential in:\n{files}")


def credentials(env: dict[str, str]) -> list[str]:
    """The values among set-up's variables that are secret, by name or as a URL's password."""
    named = [value for name, value in env.items() if _SECRET_NAME.search(name)]
    in_urls = _PASSWORD_IN_URL.findall(" ".join(env.values()))
    return named + in_urls
