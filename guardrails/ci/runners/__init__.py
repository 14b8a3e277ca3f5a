"""Look behind task runners and shell scripts, to learn what a call really runs."""

import re
from collections.abc import Callable
from dataclasses import replace

from guardrails.ci.runners import make, npm, pre_commit, python, rake, recipes, tox
from guardrails.ci.runners.task import DefinedTasks, RunnerTask
from guardrails.ci.shell import ShellCall, ShellScript, calls, positional
from guardrails.ci.tools import tool_of
from guardrails.ci.tree import RepoTree, folder_of, join

SHELLS = ("sh", "bash", "source", ".")
RUNNERS: dict[str, Callable[[ShellCall, RepoTree], RunnerTask | None]] = {
    **dict.fromkeys(("make", "gmake"), make.task),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun", "nr", "node"), npm.script),
    **dict.fromkeys(("run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently"), npm.several),
    **dict.fromkeys(("turbo", "lerna", "nx"), npm.across_workspace),
    **dict.fromkeys(("pre-commit", "pre_commit", "prek"), pre_commit.task),
    "tox": tox.task,
    "nox": python.nox,
    "hatch": python.hatch,
    "pdm": python.pdm,
    "poe": python.poe,
    "rake": rake.task,
    "just": recipes.just,
    "task": recipes.taskfile,
}


def task_of(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    """What a call runs, if it is a call of a task runner or of one of the repository's scripts."""
    if call.program in ("mvnw", "gradlew"):
        return None
    read = RUNNERS.get(call.program, _shell_script)
    return read(call, tree) or _passed_on(call)


def tasks_defined_in(tree: RepoTree, path: str) -> DefinedTasks:
    """Every task of a Makefile, package.json or the like. A shell script is one task."""
    if path not in tree:
        return {}
    name = path.rpartition("/")[2]
    if name in make.NAMES or name.endswith(".mk"):
        return make.defined(tree, path)
    if name == "package.json":
        return npm.defined(tree, path)
    if name in ("tox.ini", "tox.toml"):
        return tox.defined(tree, path)
    if name in ("pyproject.toml", "hatch.toml"):
        return tox.defined(tree, path) | python.defined_in_toml(tree, path)
    if name == "noxfile.py":
        return python.defined_in_noxfile(tree, path)
    if name == "Rakefile":
        return rake.defined(tree, path)
    if name in (*recipes.JUSTFILES, *recipes.TASKFILES):
        return recipes.defined(tree, path)
    if name == pre_commit.CONFIG:
        return pre_commit.defined(tree, path)
    if _is_shell(path, tree):
        return {f"sh {path}": [_script_file(path, tree, ".", {})]}
    return {}


def _passed_on(call: ShellCall) -> RunnerTask | None:
    """The command that is handed to a repository's own helper, such as a retry function."""
    if f"{call.program}()" in call.script.text or call.program.startswith("$"):
        command = call.quoted[1:]
    elif re.match(r"node \S+\.[cm]?js ", call.line):
        command = call.quoted[2:]
    else:
        return None
    script = replace(call.script, text=" ".join(command), cwd=call.cwd)
    if any(tool_of(inner) or inner.launcher for inner in calls(script)):
        return RunnerTask("", [script])
    return None


def _shell_script(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    by_shell = call.program in SHELLS
    stops = by_shell and bool(re.match(r"\S+ -[a-z]*e", call.line))
    inline = call.values("-c", "-ec", "-lc")
    if by_shell and inline:
        script = ShellScript(inline[0], call.cwd, call.script.source, stops_on_error=stops)
        return RunnerTask("", [script])

    name = "".join(positional(call.arguments)[:1]) if by_shell else call.words[0]
    path = join(call.cwd, name)
    if path not in tree:
        return None
    if not by_shell and ("/" not in name or not _is_shell(path, tree)):
        return None
    given = call.words[call.words.index(name) + 1 :]
    variables = {**call.script.variables, "@": " ".join(given), "*": " ".join(given)}
    for number, word in enumerate(given, 1):
        variables[str(number)] = word
    script = _script_file(path, tree, call.cwd, variables)
    if stops:
        script = replace(script, stops_on_error=True)
    return RunnerTask(path.removeprefix(f"{folder_of(path)}/"), [script])


def _script_file(path: str, tree: RepoTree, cwd: str, variables: dict[str, str]) -> ShellScript:
    text = tree.text(path)
    stops = bool(re.match(r"#!.* -\w*e", text))
    return ShellScript(text, cwd, path, variables, stops_on_error=stops)


def _is_shell(path: str, tree: RepoTree) -> bool:
    return path.endswith(".sh") or bool(re.match(r"#!.*\b(?:ba|z|da)?sh\b", tree.text(path)))
