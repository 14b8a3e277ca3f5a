"""Python's other task runners: nox, hatch, pdm, poe and taskipy."""

import ast
import re
import shlex
from collections.abc import Iterator

from guardrails.ci.runners.task import DefinedTasks, RunnerTask
from guardrails.ci.shell import UNKNOWN, ShellCall, ShellScript, positional
from guardrails.ci.tree import Fields, RepoTree, folder_of, items, join, string, strings, table

_TASK_TABLES = {"pdm": "scripts", "poe": "tasks", "taskipy": "tasks"}


def nox(call: ShellCall, tree: RepoTree) -> RunnerTask:
    path = join(call.cwd, "noxfile.py")
    functions = tree.parsed(path, _functions)
    asked = call.values("-s", "-e", "--session", "--sessions") or ["test", "tests"]
    names = [re.sub(r"-(?:\d|pypy|\$).*|\(.*", "", name) for name in asked]
    lines: list[str] = []
    for name in names:
        lines += _session_lines(name.replace("-", "_"), functions, set())
    return _task(" ".join(names), lines, path)


def defined_in_noxfile(tree: RepoTree, path: str) -> DefinedTasks:
    functions = tree.parsed(path, _functions)
    return {
        f"nox {name}": _task(name, list(_session_lines(name, functions, set())), path).scripts
        for name in functions
    }


def _functions(source: str) -> Fields:
    statements = ast.parse(source).body
    return {node.name: node for node in statements if isinstance(node, ast.FunctionDef)}


def _session_lines(name: str, functions: Fields, seen: set[str]) -> Iterator[str]:
    if name in seen or name not in functions:
        return
    seen.add(name)
    for node in ast.walk(functions[name]):
        match node:
            case ast.Call(ast.Name(helper)):
                yield from _session_lines(helper, functions, seen)
            case ast.Call(ast.Attribute(attr="install"), arguments):
                yield f"pip install {' '.join(map(_word, arguments))}"
            case ast.Call(ast.Attribute(attr="run" | "run_install"), arguments, keywords):
                command = " ".join(map(_word, arguments))
                may_fail = any(keyword.arg == "success_codes" for keyword in keywords)
                yield f"{command} || true" if may_fail else command


def _word(node: ast.expr) -> str:
    if isinstance(node, ast.Constant):
        return shlex.quote(str(node.value))
    return "" if isinstance(node, ast.Starred) else UNKNOWN


def hatch(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    given = positional(call.arguments, "-e", "--env")
    words = [word for word in given[1:] if not word.startswith("+")]
    if given[:1] != ["run"] or not words:
        return None
    path = _hatch_file(tree, call.cwd)
    env_name, _, name = words[0].rpartition(":")
    env_name = env_name or "".join(call.values("-e", "--env")) or "default"
    env = hatch_env(tree, call.cwd, env_name)
    packages = strings(env, "dependencies") + strings(env, "extra-dependencies")
    packages += [f".[{feature}]" for feature in strings(env, "features")]
    lines = _hatch_lines(name, env) or [" ".join([name, *words[1:]])]
    return _task(words[0], [f"pip install {shlex.join(packages)}", *lines], path)


def hatch_env(tree: RepoTree, folder: str, name: str) -> Fields:
    """An environment's settings, with those that it inherits. Empty if there is no such one."""
    envs = _hatch_envs(tree, _hatch_file(tree, folder))
    own = table(envs, name)
    if not own or string(own, "detached").lower() == "true":
        return own
    template = table(envs, string(own, "template") or "default")
    return template | own | {"scripts": table(template, "scripts") | table(own, "scripts")}


def _hatch_file(tree: RepoTree, folder: str) -> str:
    return tree.first(folder, "hatch.toml", "pyproject.toml") or join(folder, "hatch.toml")


def _hatch_envs(tree: RepoTree, path: str) -> Fields:
    return table(tree.toml(path), "envs") or table(tree.toml(path), "tool", "hatch", "envs")


def _hatch_lines(name: str, env: Fields) -> list[str]:
    lines = _named_lines(name, table(env, "scripts"))
    return [re.sub(r"\{args:?([^{}]*)\}", r"\1", line) for line in lines]


def pdm(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    if call.arguments[:1] != ["run"]:
        return None
    return _from_pyproject(call, tree, call.quoted[2:], "pdm")


def poe(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    return _from_pyproject(call, tree, call.quoted[1:], "poe")


def _from_pyproject(
    call: ShellCall, tree: RepoTree, words: tuple[str, ...], runner: str
) -> RunnerTask | None:
    if not words:
        return None
    path = join(call.cwd, "pyproject.toml")
    tasks = table(tree.toml(path), "tool", runner, _TASK_TABLES[runner])
    return _task(words[0], _named_lines(words[0], tasks) or [" ".join(words)], path)


def defined_in_toml(tree: RepoTree, path: str) -> DefinedTasks:
    found = {}
    for runner, key in _TASK_TABLES.items():
        tasks = table(tree.toml(path), "tool", runner, key)
        for name in tasks:
            found[f"{runner} {name}"] = _task(name, _named_lines(name, tasks), path).scripts
    envs = _hatch_envs(tree, path)
    for env_name in envs:
        env = table(envs, env_name)
        for name in table(env, "scripts"):
            found[f"hatch {env_name}:{name}"] = _task(name, _hatch_lines(name, env), path).scripts
    return found


def _named_lines(name: str, tasks: Fields) -> list[str]:
    """A task's commands. It is a command, a table that holds one, or a list that may name tasks."""
    others = {other: task for other, task in tasks.items() if other != name}
    steps = items(tasks, name, "sequence") or items(tasks, name, "composite") or items(tasks, name)
    lines = []
    for step in steps:
        command = string(step) or string(step, "cmd") or string(step, "shell")
        command = command or string(step, "ref")
        lines += _named_lines(command, others) or [command]
    return lines


def _task(name: str, lines: list[str], path: str) -> RunnerTask:
    # To hatch and pdm, a leading dash means that the command may fail.
    text = re.sub(r"(?m)^- (.*)", r"\1 || true", "\n".join(lines))
    script = ShellScript(text, folder_of(path), path)
    return RunnerTask(name, [script], runs_offline=False, ecosystem="python")
