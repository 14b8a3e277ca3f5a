#!{python} -IS
"""Stands first on the PATH as node, bun, go and cargo, to ask for a report through any wrapper."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(sys.argv[0]).parent
HOOKS = HERE.parent
REPORT = f"{HOOKS.parent}/{os.getpid()}"
PRELOAD = f"--require={HOOKS}/preload.cjs"
MESSAGE_LIMIT = 4000
SCRIPT = re.compile(r"\.[cm]?[jt]s$|node_modules/")
TEST_SCRIPT = re.compile(r"(?!.*node_modules/)(.*[/._-])?(tests?|spec)[/.].*")


def hide_variables(path: str) -> None:
    """Take out of the environment what Frankie added, so that no test sees it."""
    os.environ["PATH"] = path
    added = {
        "NODE_OPTIONS": PRELOAD,
        "PYTHONPATH": f"{HOOKS}/python",
        "RUBYOPT": f"-r{HOOKS}/startup.rb",
    }
    for name, addition in added.items():
        rest = os.environ.pop(name, "").replace(addition, "").strip(" :")
        if rest:
            os.environ[name] = rest
    Path(HOOKS.parent, "runners", str(os.getpid())).mkdir(parents=True, exist_ok=True)


def is_node_test(node: str, arguments: list[str]) -> bool:
    """Whether this is `node --test` or `node test.js`, in a version that has reporters."""
    # In `node c8 node --test`, the wrapper starts a node of its own.
    is_runner = "--test" in arguments and arguments[0].startswith("-")
    script = next(filter(SCRIPT.search, arguments), "")
    if not is_runner and not TEST_SCRIPT.fullmatch(script):
        return False
    version = subprocess.run([node, "--version"], capture_output=True, text=True).stdout
    return int(version[1:].partition(".")[0]) >= 20


def run_node(node: str, arguments: list[str]) -> None:
    options = os.environ.get("NODE_OPTIONS", "")
    if PRELOAD not in options:  # A script has set its own.
        os.environ["NODE_OPTIONS"] = f"{options} {PRELOAD}"
    added = []
    if is_node_test(node, arguments):
        # Node pairs each reporter with a destination, in order.
        added.append(f"--test-reporter={HOOKS}/node.mjs")
        added.append(f"--test-reporter-destination={REPORT}.cases")
        given = {word.partition("=")[0] for word in arguments}
        if "--test-reporter" not in given:
            added.append("--test-reporter=spec")
        if "--test-reporter-destination" not in given:
            added.append("--test-reporter-destination=stdout")
    os.execv(node, [node, *added, *arguments])


def bun_test(bun: str, arguments: list[str]) -> None:
    report = ["--reporter=junit", f"--reporter-outfile={REPORT}.xml"]
    kept = [word for word in arguments if not word.startswith("--bail")]
    os.execv(bun, [bun, "test", *kept, *report])


def cargo_test(cargo: str, arguments: list[str]) -> None:
    """Stable Rust has no machine-readable report, so each test must run and print its line."""
    kept = [word for word in arguments if word not in ("-q", "--quiet", "--no-fail-fast")]
    os.execv(cargo, [cargo, "test", "--no-fail-fast", *kept])


def go_test(go: str, arguments: list[str]) -> int:
    """Keep the events as the report, and print what the caller expects to read."""
    # One failure must not hide the next.
    arguments = [word for word in arguments if not re.fullmatch("--?failfast(=true)?", word)]
    wants_json = any(re.fullmatch("--?json(=true)?", word) for word in arguments)
    if not wants_json:
        arguments = ["-json", *arguments]
    printed: dict[tuple[str, str], str] = {}
    with (
        subprocess.Popen([go, "test", *arguments], stdout=subprocess.PIPE) as child,
        Path(f"{REPORT}.go").open("w", buffering=1) as report,
    ):
        for line in child.stdout or ():
            if not line.startswith(b'{"'):
                sys.stdout.buffer.write(line)
                continue
            event = json.loads(line)
            output = event.get("Output", "")
            sys.stdout.buffer.write(line if wants_json else output.encode())
            package = event.get("Package") or event.get("ImportPath", "").partition(" ")[0]
            test = (package, event.get("Test", ""))
            if output:
                printed[test] = (printed.get(test, "") + output)[-MESSAGE_LIMIT:]
            elif event["Action"] in ("pass", "fail", "skip"):
                event["Message"] = printed.pop(test, "")
                print(json.dumps(event), file=report)
    return child.returncode


def main() -> None:
    name = Path(sys.argv[0]).name
    arguments = sys.argv[1:]
    folders = [folder for folder in os.get_exec_path() if Path(folder) != HERE]
    path = os.pathsep.join(folders)
    program = shutil.which(name, path=path)
    if not program:
        print(f"{name}: command not found", file=sys.stderr)
        sys.exit(127)
    if name == "node":
        run_node(program, arguments)
    if arguments[:1] != ["test"]:
        os.execv(program, [program, *arguments])
    hide_variables(path)
    if name == "bun":
        bun_test(program, arguments[1:])
    if name == "cargo":
        cargo_test(program, arguments[1:])
    sys.exit(go_test(program, arguments[1:]))


if __name__ == "__main__":
    main()
