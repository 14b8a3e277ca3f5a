"""Justfiles and Taskfiles. Their runners are not installed, so the commands inside are used."""

import re

from guardrails.ci.runners.task import DefinedTasks, RunnerTask
from guardrails.ci.shell import UNKNOWN, ShellCall, ShellScript, positional
from guardrails.ci.tree import RepoTree, folder_of, items, join, string, string_table, table

JUSTFILES = ("justfile", "Justfile", ".justfile")
TASKFILES = ("Taskfile.yml", "Taskfile.yaml", "taskfile.yml")

_JUST_RECIPE = re.compile(
    r"(?m)^@?(?P<name>[\w-]+)(?P<parameters> [^:\n]*)?:(?!=)(?P<needs>.*)"
    r"(?P<body>(?:\n[ \t]+.*|\n(?=\n))*)"
)


def just(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    path = tree.first(call.cwd, *JUSTFILES)
    return _asked_for(call, _just_recipes(tree, path))


def taskfile(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    path = tree.first(call.cwd, *TASKFILES)
    return _asked_for(call, _taskfile_tasks(tree, path))


def defined(tree: RepoTree, path: str) -> DefinedTasks:
    if path.endswith(TASKFILES):
        return _taskfile_tasks(tree, path)
    return _just_recipes(tree, path)


def _asked_for(call: ShellCall, tasks: DefinedTasks) -> RunnerTask | None:
    name = "".join(positional(call.arguments)[:1])
    scripts = tasks.get(f"{call.program} {name}")
    return None if scripts is None else RunnerTask(name, scripts, runs_offline=False)


def _just_recipes(tree: RepoTree, path: str) -> DefinedTasks:
    text = tree.text(path)
    constants = dict(re.findall(r"""(?m)^(?:export )?([\w-]+) *:= *["'](.*)["']$""", text))
    tasks: DefinedTasks = {}
    for recipe in _JUST_RECIPE.finditer(text):
        defaults = re.findall(r"""([\w-]+)(?:=["']?([^"' ]*))?""", recipe["parameters"] or "")
        needs = re.findall(r"[\w-]+", recipe["needs"].partition("#")[0])
        lines = [f"just {need}" for need in needs]
        lines += map(str.strip, recipe["body"].replace("\\\n", " ").split("\n"))
        scripts = [
            ShellScript(
                text=_filled(line.lstrip("@-"), constants | dict(defaults)),
                cwd=folder_of(path),
                source=path,
                stops_on_error=False,
                failure_ignored=line.lstrip("@").startswith("-"),
            )
            for line in lines
        ]
        tasks.setdefault(f"just {recipe['name']}", scripts)
    return tasks


def _taskfile_tasks(tree: RepoTree, path: str) -> DefinedTasks:
    shared = {"CLI_ARGS": "", **string_table(tree.yaml(path), "vars")}
    tasks: DefinedTasks = {}
    for name, task in table(tree.yaml(path), "tasks").items():
        variables = shared | string_table(task, "vars")
        cwd = join(folder_of(path), string(task, "dir"))
        needs = [{"task": string(need) or string(need, "task")} for need in items(task, "deps")]
        scripts = []
        for step in [*needs, *(items(task, "cmds") or items(task))]:
            line = string(step) or string(step, "cmd") or f"task {string(step, 'task')}"
            may_fail = "true" in (string(task, "ignore_error"), string(step, "ignore_error"))
            text = _filled(line, variables)
            scripts.append(ShellScript(text, cwd, path, failure_ignored=may_fail))
        tasks[f"task {name}"] = scripts
    return tasks


def _filled(line: str, variables: dict[str, str]) -> str:
    return re.sub(r"\{\{\s*\.?(.*?)\s*\}\}", lambda found: variables.get(found[1], UNKNOWN), line)
