"""Python's other task runners: nox, hatch, pdm and poe."""

import ast
import re
import shlex
from collections.abc import Iterator

from guardrails.ci.runners.task import RunnerTask
from guardrails.ci.shell import UNKNOWN, ShellCall, ShellScript, positional
from guardrails.ci.tree import Fields, RepoTree, items, join, string, strings, table


def nox(call: ShellCall, tree: RepoTree) -> RunnerTask:
    path = join(call.cwd, "noxfile.py")
    functions = tree.parsed(path, _functions)
    asked = call.values("-s", "-e", "--session", "--sessions") or ["test", "tests"]
    names = [re.sub(r"-(?:\d|pypy|\$).*|\(.*", "", name) for name in asked]
    lines = [
        line for name in names for line in _session_lines(name.replace("-", "_"), functions, set())
    ]
    return RunnerTask(
        " ".join(names),
        [ShellScript("\n".join(lines), call.cwd, path)],
        runs_offline=False,
        ecosystem="python",
    )


def _functions(source: str) -> Fields:
    return {node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}


def _session_lines(name: str, functions: Fields, seen: set[str]) -> Iterator[str]:
    if name in seen or name not in functions:
        return
    seen.add(name)
    for node in (node for node in ast.walk(functions[name]) if isinstance(node, ast.Call)):
        words = " ".join(map(_word, node.args))
        if isinstance(node.func, ast.Name):
            yield from _session_lines(node.func.id, functions, seen)
        elif isinstance(node.func, ast.Attribute) and node.func.attr in (
            "run",
            "run_install",
            "install",
        ):
            yield f"pip install {words}" if node.func.attr == "install" else words


def _word(node: ast.expr) -> str:
    if isinstance(node, ast.Constant):
        return shlex.quote(str(node.value))
    return "" if isinstance(node, ast.Starred) else UNKNOWN


def hatch(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    words = positional(call.arguments, "-e", "--env")
    if words[:1] != ["run"] or not (
        words := [word for word in words[1:] if not word.startswith("+")]
    ):
        return None
    path = tree.first(call.cwd, "hatch.toml", "pyproject.toml")
    envs = table(tree.toml(path), "envs") or table(tree.toml(path), "tool", "hatch", "envs")
    env_name, _, name = words[0].rpartition(":")
    env = table(envs, env_name or "".join(call.values("-e", "--env")) or "default")
    wanted = strings(env, "dependencies") + strings(env, "extra-dependencies")
    wanted += [f".[{feature}]" for feature in strings(env, "features")]
    lines = _named_lines(name, table(env, "scripts")) or [" ".join([name, *words[1:]])]
    text = re.sub(
        r"\{args:?([^{}]*)\}", r"\1", "\n".join([f"pip install {shlex.join(wanted)}", *lines])
    )
    return RunnerTask(
        words[0], [ShellScript(text, call.cwd, path)], runs_offline=False, ecosystem="python"
    )


def pdm(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    return (
        _from_pyproject(call, tree, call.quoted[2:], "pdm", "scripts")
        if call.arguments[:1] == ["run"]
        else None
    )


def poe(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    return _from_pyproject(call, tree, call.quoted[1:], "poe", "tasks")


def _from_pyproject(
    call: ShellCall, tree: RepoTree, words: tuple[str, ...], *keys: str
) -> RunnerTask | None:
    if not words:
        return None
    path = join(call.cwd, "pyproject.toml")
    lines = _named_lines(words[0], table(tree.toml(path), "tool", *keys)) or [" ".join(words)]
    return RunnerTask(
        words[0],
        [ShellScript("\n".join(lines), call.cwd, path)],
        runs_offline=False,
        ecosystem="python",
    )


def _named_lines(name: str, tasks: Fields) -> list[str]:
    """A task is a command, a table that holds one, or a list of commands and other tasks."""
    others = {other: task for other, task in tasks.items() if other != name}
    steps = items(tasks, name, "sequence") or items(tasks, name, "composite") or items(tasks, name)
    commands = [
        string(step) or string(step, "cmd") or string(step, "shell") or string(step, "ref")
        for step in steps
    ]
    return [line for command in commands for line in _named_lines(command, others) or [command]]
