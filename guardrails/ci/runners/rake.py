"""Rakefiles are Ruby, so only their usual shapes are read: library tasks, prerequisites and shell calls."""

import re

from guardrails.ci.runners.task import RunnerTask
from guardrails.ci.shell import UNKNOWN, ShellCall, ShellScript, positional
from guardrails.ci.tree import RepoTree, within

_LIBRARY_TASKS = {
    "RuboCop::RakeTask": ("rubocop", "rubocop"),
    "RSpec::Core::RakeTask": ("spec", "rspec"),
    "Rake::TestTask": ("test", f"ruby -Itest {UNKNOWN}"),
    "Minitest::TestTask": ("test", f"ruby -Itest {UNKNOWN}"),
    "standard/rake": ("standard", "standardrb"),
}
_TASK = r"""(?m)^([ \t]*)(?:multi)?task[ (]+:?["']?{name}\b(?![:]\w)["']?(.*)((?:\n\1[ \t]+.*|\n(?=\n))*)"""
_NEED = re.compile(r"(?<![\w.%/])[a-z_][\w:]*\w(?![\w./])")  # Not a file's name.
_RUBY = re.compile(r"#\{[\w:.]*(?:RUBY|\.ruby)\}")
_SHELL_CALL = re.compile(r"""\b(?:sh|system|exec)[ (]+(["'])(.+?)\1(?!,\s*["'])""")


def task(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    if not (path := tree.first(call.cwd, "Rakefile")):
        return None
    others = [other for other in tree.paths if other.endswith(".rake") and within(other, call.cwd)]
    source = "\n".join(map(tree.text, [path, *others]))
    names = [word for word in positional(call.arguments) if "=" not in word] or ["default"]
    lines = [
        line
        for name in names
        for line in _lines(name, source) or _lines(name.rpartition(":")[2], source)
    ]
    return RunnerTask(
        " ".join(names), [ShellScript(line, call.cwd, path) for line in lines], ecosystem="ruby"
    )


def _lines(name: str, source: str) -> list[str]:
    lines = [
        tool
        for maker, (usual, tool) in _LIBRARY_TASKS.items()
        if name in _made_by(maker, usual, source)
    ]
    for _, head, body in re.findall(_TASK.format(name=re.escape(name)), source)[:1]:
        needs = _NEED.findall(re.split(r"\bdo\b|[{#]", head)[0])
        lines += [f"rake {need}" for need in needs if need != name]
        lines += [
            re.sub(r"#\{.*?\}", UNKNOWN, _RUBY.sub("ruby", found[2]))
            for found in _SHELL_CALL.finditer(head + body)
        ]
    return lines


def _made_by(maker: str, usual: str, source: str) -> list[str]:
    return [
        name or usual
        for name in re.findall(
            rf"""{maker}(?:\.(?:new|create)[ (]*(?:[:"']([\w:]+))?|["'])""", source
        )
    ]
