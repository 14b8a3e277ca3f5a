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
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import Refusal
from .layout import Layout
from .shell import Shell
from .tree import Tree

# Each Python of the environment runs the file that CHECK_STARTUP names. A wrapper could replace PYTHONPATH.
STARTUP = (
    "import os; (lambda path: path and exec(compile(__import__('pathlib').Path(path).read_text(), path, 'exec'), "
    "{'__name__': 'startup'}))(os.environ.get('CHECK_STARTUP'))\n"
)


def set_up(
    tree: Tree,
    shell: Shell,
    steps: list[dict[str, Any]],
    seconds: float,
    env: dict[str, str],
    proxy: str = "",
) -> None:
    """Afterwards the folder env holds all that was installed, and what was left in the tree."""
    from .relay import relay_to  # No other sandbox pays for its imports.

    place, deadline = shell.place, time.monotonic() + seconds
    env = {
        "UV_NO_SYNC": "0",
        "UV_OFFLINE": "0",
        "UV_LINK_MODE": "copy",
        **env,
        **(relay_to(proxy) if proxy else {}),
    }
    for step in itertools.chain([_making_python(place.work, steps)], steps, _relinking(place)):
        ran = shell.run(step["command"], step["cwd"], deadline - time.monotonic(), env)
        if ran.exit:
            raise Refusal(f"$ {step['command']}\n{ran.output[-6000:]}\n{ran.stopped}".strip())
    _keep_products(tree, place)
    for packages in place.installed.glob("venv/lib/*/site-packages"):
        (packages / "frankie.pth").write_text(STARTUP)
    _refuse_kept_credentials(place.installed, env)


def _making_python(work: Path, steps: list[dict[str, Any]]) -> dict[str, str]:
    venv = f'uv venv -q {"--seed " * _may_need_pip(work, steps)}"$VIRTUAL_ENV"'
    plain = f"{venv} --clear --no-project --no-config --python python3"  # The tree has no say in this one.
    return {"command": f"{venv} || {plain}" if steps else plain, "cwd": "."}


def _may_need_pip(work: Path, steps: list[dict[str, Any]]) -> bool:
    """Fetching pip takes Python's registry, which other repositories must not depend on."""
    is_python = any((work / name).exists() for name in ("pyproject.toml", "setup.py"))
    return any(
        is_python or re.search(r"\b(pip3?|uv|poetry|pdm|pipenv|make)\b", step["command"])
        for step in steps
    )


def _relinking(place: Layout) -> Iterator[dict[str, str]]:
    """After `pip install .` the tests would import a copy of the old source, and pass whatever the change."""
    for record in list(
        place.installed.glob("venv/lib/*/site-packages/*.dist-info/direct_url.json")
    ):
        origin = json.loads(record.read_text())
        is_copy = "dir_info" in origin and not origin["dir_info"].get("editable")
        if is_copy and f"{origin['url']}/".startswith(f"{place.work.as_uri()}/"):
            yield {
                "command": f"uv pip install -q --no-deps -e {shlex.quote(origin['url'])}",
                "cwd": ".",
            }


def _keep_products(tree: Tree, place: Layout) -> None:
    for path in tree.git("ls-tree", "-rz", "--name-only", tree.base).split(b"\0"):
        with suppress(OSError):
            (file := place.work / os.fsdecode(path)).unlink()
            os.removedirs(file.parent)
    shutil.rmtree(place.work / ".git")
    shutil.move(place.work, place.installed / "products")


def _refuse_kept_credentials(installed: Path, env: dict[str, str]) -> None:
    """What set-up leaves behind is seen by the model and the checks."""
    if secrets := "\n".join(
        line for value in _credentials(env) for line in value.split("\n") if line
    ):
        search = ["grep", "-rlFa", "-D", "skip", "-f", "-", "."]
        if files := subprocess.run(
            search, cwd=installed, input=secrets.encode(), capture_output=True
        ).stdout:
            raise Refusal(f"Set-up left a registry credential in:\n{os.fsdecode(files[:2000])}")


def _credentials(env: dict[str, str]) -> list[str]:
    """The values among set-up's variables that are secret, by their names or as an address's password."""
    named = [
        value for name, value in env.items() if re.search(r"(?i)token|pass|secret|key$|auth$", name)
    ]
    in_addresses = re.findall(r"://(?:[^/\s:@]*:)?([^/\s@]+)@", " ".join(env.values()))
    return [value for value in (*named, *in_addresses) if len(value) > 7]
