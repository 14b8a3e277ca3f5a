"""Answer each line of standard input."""

import base64
import json
import resource
import signal
import sys
from contextlib import suppress
from functools import cached_property
from typing import Any

from . import Answer, Refusal, files
from .changes import Changes
from .checks import check
from .install import set_up
from .layout import Layout
from .limits import Limits
from .shell import Shell
from .tree import Tree


class Executor:
    def __init__(self, root: str, env: dict[str, str], **limits: int) -> None:
        place = Layout(root, env)
        self.tree, self.shell, self._laid_patch = (
            Tree(place),
            Shell(place, Limits(place, **limits)),
            b"",
        )

    @cached_property
    def _changes(self) -> Changes:
        return Changes(self.tree, self._laid_patch)

    def handle(self, request: dict[str, Any]) -> Answer:
        try:
            return self._do(request.pop("operation"), request)
        except (Refusal, OSError, ValueError) as error:
            return {"error": str(error).replace(f"{self.tree.work}/", "")}

    def _do(self, operation: str, given: dict[str, Any]) -> Answer:
        match operation:
            case "read":
                return {"output": files.read(self.tree, **given)}
            case "grep":
                return {"output": files.grep(self.tree, **given)}
            case "list":
                return {"output": files.list_files(self.tree, **given)}
            case "write" | "edit":
                writer = files.write if operation == "write" else files.edit
                return self._changes.after(writer(self.tree, **given), self.tree.own(given["path"]))
            case "shell":
                return self._changes.after(self._command(**given))
            case "check":
                return check(self.tree, self.shell, **given)
            case "set_up":
                set_up(self.tree, self.shell, **given)
            case "lay":
                self._laid_patch, self.shell.services = (
                    base64.b64decode(given["patch"]),
                    given["services"],
                )
                self.tree.lay(given["bundle"], self._laid_patch)
            case _:
                raise Refusal(f"There is no operation {operation}.")
        return {}

    def _command(self, command: str, seconds: float) -> str:
        self.shell.start_services()
        ran = self.shell.run(command, ".", seconds, {})
        return "\n".join(
            filter(
                None,
                (ran.output.rstrip(), ran.stopped, f"[exit status {ran.exit}]" * bool(ran.exit)),
            )
        )


def main() -> None:
    # A server started in the background ignores Ctrl-C, and every command would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    executor = Executor(**json.loads(sys.stdin.readline()))
    # The watch on processes acts only now and then; this stops a fork bomb between two looks. It counts threads too.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NPROC, (executor.shell.limits.processes * 8,) * 2)
    for line in sys.stdin:
        print(json.dumps(executor.handle(json.loads(line))), flush=True)
