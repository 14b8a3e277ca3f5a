"""Read the usual shapes in a Rakefile: library tasks, prerequisites and shell calls."""

import re

from guardrails.ci.runners.task import DefinedTasks, RunnerTask
from guardrails.ci.shell import UNKNOWN, ShellCall, ShellScript, positional
from guardrails.ci.tree import RepoTree, folder_of, within

# What makes a task, with the task's usual name and the command that it stands for.
_LIBRARY_TASKS = {
    "RuboCop::RakeTask": ("rubocop", "rubocop"),
    "RSpec::Core::RakeTask": ("spec", "rspec"),
    "Rake::TestTask": ("test", f"ruby -Itest {UNKNOWN}"),
    "Minitest::TestTask": ("test", f"ruby -Itest {UNKNOWN}"),
    "standard/rake": ("standard", "standardrb"),
}
_TASK_START = r"""(?m)^([ \t]*)(?:multi)?task[ (]+:?["']?"""
_TASK_REST = r"""\b(?![:]\w)["']?(?P<head>.*)(?P<body>(?:\n\1[ \t]+.*|\n(?=\n))*)"""
_NEED = re.compile(r"(?<![\w.%/])[a-z_][\w:]*\w(?![\w./])")  # Not a file's name.
_RUBY = re.compile(r"#\{[\w:.]*(?:RUBY|\.ruby)\}")
_SHELL_CALL = re.compile(r"""\b(?:sh|system|exec)[ (]+(["'])(.+?)\1(?!,\s*["'])""")


def task(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    path = tree.first(call.cwd, "Rakefile")
    if not path:
        return None
    others = [other for other in tree.paths if other.endswith(".rake") and within(other, call.cwd)]
    source = "\n".join(map(tree.text, [path, *others]))
    names = [word for word in positional(call.arguments) if "=" not in word] or ["default"]
    lines = []
    for name in names:
        without_namespace = name.rpartition(":")[2]
        lines += _lines(name, source) or _lines(without_namespace, source)
    scripts = [ShellScript(line, call.cwd, path) for line in lines]
    return RunnerTask(" ".join(names), scripts, ecosystem="ruby")


def defined(tree: RepoTree, path: str) -> DefinedTasks:
    source = tree.text(path)
    tasks = {}
    for _, name in re.findall(_TASK_START + r"(\w+)", source):
        lines = _lines(name, source)
        tasks[f"rake {name}"] = [ShellScript(line, folder_of(path), path) for line in lines]
    return tasks


def _lines(name: str, source: str) -> list[str]:
    lines = []
    for maker, (usual_name, command) in _LIBRARY_TASKS.items():
        if name in _names_made_by(maker, usual_name, source):
            lines.append(command)
    found = re.search(_TASK_START + re.escape(name) + _TASK_REST, source)
    if found:
        prerequisites = re.split(r"\bdo\b|[{#]", found["head"])[0]
        lines += [f"rake {need}" for need in _NEED.findall(prerequisites) if need != name]
        for _, command in _SHELL_CALL.findall(found["head"] + found["body"]):
            lines.append(re.sub(r"#\{.*?\}", UNKNOWN, _RUBY.sub("ruby", command)))
    return lines


def _names_made_by(maker: str, usual_name: str, source: str) -> list[str]:
    pattern = rf"""{maker}(?:\.(?:new|create)[ (]*(?:[:"']([\w:]+))?|["'])"""
    return [name or usual_name for name in re.findall(pattern, source)]
