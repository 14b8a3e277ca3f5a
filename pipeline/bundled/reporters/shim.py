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


def for_node(node: str, arguments: list[str]) -> list[str] | None:
    at = next((n for n, word in enumerate(arguments) if "node_modules/" in word and Path(word).is_file()), None)
    if at is None:
        return for_node_test(node, arguments) if "--test" in arguments else None
    start, rest, runner = arguments[: at + 1], arguments[at + 1 :], Path(arguments[at]).stem
    if runner in ("mocha", "_mocha"):
        return [*start, f"--require={HERE.parent}/mocha.cjs", *rest]
    if any(word.startswith("--outputFile") for word in rest):
        return None
    if runner == "jest":
        return [*start, "--json", f"--outputFile={REPORT}.jest", *rest]
    if runner == "vitest":
        end = rest.index("--") if "--" in rest else len(rest)
        options = ["--reporter=default", "--reporter=json", f"--outputFile.json={REPORT}.jest"]
        return [*start, *rest[:end], *options, *rest[end:]]
    return None


def for_node_test(node: str, arguments: list[str]) -> list[str] | None:
    """Node pairs each reporter with a destination, in order, and has had reporters since version 20."""
    version = subprocess.run([node, "--version"], capture_output=True, text=True).stdout
    if int(version[1:].partition(".")[0]) < 20:
        return None
    named = {word.partition("=")[0] for word in arguments}
    ours = [f"--test-reporter={HERE.parent}/node.mjs", f"--test-reporter-destination={REPORT}.cases"]
    usual = {"--test-reporter": "spec", "--test-reporter-destination": "stdout"}
    return [*ours, *(f"{name}={value}" for name, value in usual.items() if name not in named), *arguments]


def for_cargo(arguments: list[str]) -> list[str] | None:
    """Stable Rust has no machine-readable report, so each test is made to run and to print its line."""
    if arguments[:1] != ["test"]:
        return None
    return ["test", "--no-fail-fast", *(w for w in arguments[1:] if w not in ("-q", "--quiet", "--no-fail-fast"))]


def go_test(go: str, arguments: list[str]) -> int:
    """Keep the events, and print what the caller expects to read."""
    as_json = any(re.fullmatch("--?json(=true)?", word) for word in arguments)
    command = [go, "test", *["-json"] * (not as_json), *arguments[1:]]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child, Path(f"{REPORT}.go").open("wb") as report:
        for line in child.stdout or ():
            event = json.loads(line) if line.startswith(b'{"') else None
            if event and "Output" not in event:
                report.write(line)
            sys.stdout.buffer.write(line if as_json or not event else event.get("Output", "").encode())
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
    asking = for_node(program, arguments) if name == "node" else for_cargo(arguments) if name == "cargo" else None
    if asking:  # A runner that a test starts is none of the repository's tests.
        os.environ["PATH"] = path
    os.execv(program, [program, *(asking or arguments)])


if __name__ == "__main__":
    main()
