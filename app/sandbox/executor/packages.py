"""Install conda packages into the environment, in a sandbox that runs no code of a repository."""

import json
import shlex
import sys
from pathlib import Path

from . import Refusal
from .shell import Shell


def install_packages(
    shell: Shell, seconds: float, env: dict[str, str], proxy: str = "", **order: object
) -> None:
    """Run the installer as a command, so that it falls under the sandbox's limits."""
    from .relay import relay_to  # No other sandbox pays for its imports.

    if proxy:
        env = env | relay_to(proxy)
    arguments = json.dumps(order | {"prefix": str(shell.layout.packages)})
    installer = str(Path(__file__).with_name("conda.py"))
    command = shlex.join([sys.executable, "-I", "-S", installer, arguments])
    result = shell.run(command, ".", seconds, env)
    if result.exit:
        said = f"Installing packages failed.\n{result.output[-3000:]}\n{result.stopped}"
        raise Refusal(said.strip())
