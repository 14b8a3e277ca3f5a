#!{python} -IS
"""Stands first on the PATH as node, go and cargo, so that a runner is asked for its report through any wrapper."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(sys.argv[0]).parent
REPORT = f"{HERE.parent.parent}/{os.getpid()}"
PRELOAD = f"--require={HERE.parent}/preload.cjs"


def for_node(node: str, arguments: list[str]) -> list[str] | None:
    """Node pairs each reporter with a destination, in order, and has had reporters since version 20."""
    if "--test" not in arguments or not arguments[0].startswith(
        "-"
    ):  # A wrapper such as c8 starts its own node.
        return None
    version = subprocess.run([node, "--version"], capture_output=True, text=True).stdout
    if int(version[1:].partition(".")[0]) < 20:
        return None
    named = {word.partition("=")[0] for word in arguments}
    ours = [
        f"--test-reporter={HERE.parent}/node.mjs",
        f"--test-reporter-destination={REPORT}.cases",
    ]
    usual = {"--test-reporter": "spec", "--test-reporter-destination": "stdout"}
    return [
        *ours,
        *(f"{name}={value}" for name, value in usual.items() if name not in named),
        *arguments,
    ]


def for_cargo(arguments: list[str]) -> list[str] | None:
    """Stable Rust has no machine-readable report, so each test is made to run and to print its line."""
    if arguments[:1] != ["test"]:
        return None
    return [
        "test",
        "--no-fail-fast",
        *(w for w in arguments[1:] if w not in ("-q", "--quiet", "--no-fail-fast")),
    ]


def for_runner(program: str, arguments: list[str]) -> list[str] | None:
    name = Path(program).name
    return (
        for_node(program, arguments)
        if name == "node"
        else for_cargo(arguments)
        if name == "cargo"
        else None
    )


def go_test(go: str, arguments: list[str]) -> int:
    """Keep the events, and print what the caller expects to read."""
    as_json = any(re.fullmatch("--?json(=true)?", word) for word in arguments)
    command = [go, "test", *["-json"] * (not as_json), *arguments[1:]]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as child,
        Path(f"{REPORT}.go").open("wb") as report,
    ):
        for line in child.stdout or ():
            event = json.loads(line) if line.startswith(b'{"') else None
            if event and "Output" not in event:
                report.write(line)
            sys.stdout.buffer.write(
                line if as_json or not event else event.get("Output", "").encode()
            )
    return child.returncode


def main() -> None:
    name, arguments = Path(sys.argv[0]).name, sys.argv[1:]
    path = os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder) != HERE)
    if not (program := shutil.which(name, path=path)):
        print(f"{name}: command not found", file=sys.stderr)
        sys.exit(127)
    if name == "go" and arguments[:1] == ["test"]:
        os.environ["PATH"] = path
        sys.exit(go_test(program, arguments))
    asking = None if "CHECK_IN_TEST" in os.environ else for_runner(program, arguments)
    if asking:  # A runner that a test starts is none of the repository's tests.
        os.environ.update(PATH=path, CHECK_IN_TEST="1")
    elif name == "node" and PRELOAD not in (
        options := os.environ.get("NODE_OPTIONS", "")
    ):  # A script has set its own.
        os.environ["NODE_OPTIONS"] = f"{options} {PRELOAD}"
    os.execv(program, [program, *(asking or arguments)])


if __name__ == "__main__":
    main()
