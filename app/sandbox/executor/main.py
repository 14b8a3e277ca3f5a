"""Reply to each line of standard input."""

import base64
import json
import resource
import signal
import sys
from contextlib import suppress
from functools import cached_property
from typing import Any

from . import JsonReply, Refusal, files
from .background import LastingProcesses
from .browser import Browser
from .builds import build_for_tree
from .changes import Changes
from .checks import check
from .install import set_up
from .layout import Layout
from .limits import ResourceLimits
from .packages import install_packages
from .shell import Shell
from .tree import WorkTree


class Executor:
    def __init__(self, root: str, env: dict[str, str], **limits: int) -> None:
        layout = Layout(root, env)
        self.tree = WorkTree(layout)
        self.shell = Shell(layout, ResourceLimits(layout, **limits))
        self.background = LastingProcesses(self.shell)
        self.browser = Browser(layout, self.background)
        self._first_patch = b""

    @cached_property
    def _changes(self) -> Changes:
        return Changes(self.tree, self._first_patch)

    @cached_property
    def _build_failure(self) -> str:
        """Asking builds the project for this tree, which only commands need."""
        return build_for_tree(self.tree, self.shell)

    def handle(self, request: dict[str, Any]) -> JsonReply:
        operation = request.pop("operation")
        try:
            with self.background.busy:
                return self._do(operation, request)
        except (Refusal, OSError, ValueError) as error:
            return {"error": str(error).replace(f"{self.tree.work}/", "")}

    def _do(self, operation: str, arguments: dict[str, Any]) -> JsonReply:
        match operation:
            case "read":
                return {"output": files.read(self.tree, **arguments)}
            case "read_bytes":
                return {"content": files.read_bytes(self.tree, **arguments)}
            case "grep":
                return {"output": files.grep(self.tree, **arguments)}
            case "list":
                return {"output": files.list_files(self.tree, **arguments)}
            case "write" | "edit":
                changes = self._changes  # Its watch must start before the file is written.
                writer = files.write if operation == "write" else files.edit
                output = writer(self.tree, **arguments)
                return changes.after(output, self.tree.resolve(arguments["path"]))
            case "shell":
                return self._changes.after(self._command(**arguments))
            case "start":
                return self._changes.after(self.background.start(**arguments))
            case "output":
                return self._changes.after(self.background.output(**arguments))
            case "stop":
                return self._changes.after(self.background.stop(**arguments))
            case "browse":
                return self.browser.browse(**arguments)
            case "check":
                if self._build_failure:
                    raise Refusal(self._build_failure)
                return check(self.tree, self.shell, **arguments)
            case "set_up":
                self.shell.layout.keep_variables(arguments.pop("variables"))
                return {"inputs": set_up(self.tree, self.shell, **arguments)}
            case "install_packages":
                install_packages(self.shell, **arguments)
            case "check_out":
                self._check_out(**arguments)
            case _:
                raise Refusal(f"There is no operation {operation}.")
        return {}

    def _check_out(self, bundle: str, patch: str, services: list[dict[str, Any]]) -> None:
        self._first_patch = base64.b64decode(patch)
        self.shell.services = services
        self.tree.check_out(bundle, self._first_patch)

    def _command(self, command: str, seconds: float) -> str:
        _ = self._build_failure  # The command may be the very one that fixes the build.
        self.shell.start_services()
        result = self.shell.run(command, ".", seconds, {})
        parts = [result.output.rstrip(), result.stopped]
        if result.exit:
            parts.append(f"[exit status {result.exit}]")
        return "\n".join(filter(None, parts))


def main() -> None:
    # A server started in the background ignores Ctrl-C, and every command would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    executor = Executor(**json.loads(sys.stdin.readline()))

    # Processes are counted only now and then, and this stops a fork bomb in between. It is higher
    # as it counts threads too.
    most_threads = executor.shell.limits.processes * 8
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NPROC, (most_threads, most_threads))

    for line in sys.stdin:
        reply = executor.handle(json.loads(line))
        print(json.dumps(reply), flush=True)
