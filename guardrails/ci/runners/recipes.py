"""Justfiles and Taskfiles. Their runners are not installed, so the commands inside are used."""

import re

from guardrails.ci.runners.task import RunnerTask
from guardrails.ci.shell import UNKNOWN, ShellCall, ShellScript, positional
from guardrails.ci.tree import RepoTree, items, join, string, string_table, table

JUSTFILES = ("justfile", "Justfile", ".justfile")
TASKFILES = ("Taskfile.yml", "Taskfile.yaml", "taskfile.yml")


def just(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    path, name = tree.first(call.cwd, *JUSTFILES), "".join(positional(call.arguments)[:1])
    recipe = re.search(
        rf"(?m)^@?{re.escape(name)}( [^:\n]*)?:(?!=)(.*)((?:\n[ \t]+.*|\n(?=\n))*)", tree.text(path)
    )
    if not name or not recipe:
        return None
    variables = dict(
        re.findall(r"""(?m)^(?:export )?([\w-]+) *:= *["'](.*)["']$""", tree.text(path))
    )
    variables |= dict(re.findall(r"""([\w-]+)(?:=["']?([^"' ]*))?""", recipe[1] or ""))
    needs = [f"just {need}" for need in re.findall(r"[\w-]+", recipe[2].partition("#")[0])]
    lines = [line.strip().lstrip("@-") for line in recipe[3].replace("\\\n", " ").split("\n")]
    return RunnerTask(
        name,
        [ShellScript(_filled(line, variables), call.cwd, path) for line in needs + lines],
        runs_offline=False,
    )


def taskfile(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    path, name = tree.first(call.cwd, *TASKFILES), "".join(positional(call.arguments)[:1])
    if not (task := table(tree.yaml(path), "tasks").get(name)):
        return None
    variables = {
        "CLI_ARGS": "",
        **string_table(tree.yaml(path), "vars"),
        **string_table(task, "vars"),
    }
    needs = [f"task {string(need) or string(need, 'task')}" for need in items(task, "deps")]
    steps = items(task, "cmds") or items(task)
    lines = [
        string(step) or string(step, "cmd") or f"task {string(step, 'task')}" for step in steps
    ]
    cwd = join(call.cwd, string(task, "dir"))
    return RunnerTask(
        name,
        [ShellScript(_filled(line, variables), cwd, path) for line in needs + lines],
        runs_offline=False,
    )


def _filled(line: str, variables: dict[str, str]) -> str:
    return re.sub(r"\{\{\s*\.?(.*?)\s*\}\}", lambda found: variables.get(found[1], UNKNOWN), line)
