"""Read each pre-commit hook as a direct call of its tool.

The hooks themselves cannot be run: they download their tools, and fix files as they go.
"""

import re
import shlex
from collections.abc import Iterator

from guardrails.ci.runners.task import DefinedTasks, RunnerTask
from guardrails.ci.shell import UNKNOWN, ShellCall, ShellScript, positional
from guardrails.ci.tree import RepoTree, folder_of, items, join, string, strings, yaml_strings

CONFIG = ".pre-commit-config.yaml"

_PYTHON_HOOKS = {
    "ruff": "ruff check",
    "ruff-check": "ruff check",
    "ruff-format": "ruff format --check",
    "black": "black --check",
    "black-jupyter": "black --check",
    "isort": "isort --check-only",
    "flake8": "flake8",
    "codespell": "codespell",
    "yamllint": "yamllint",
    "typos": "typos",
    "interrogate": "interrogate",
    "mypy": "mypy",
    "pyright": "pyright",
}
_OTHER_HOOKS = {
    "golangci-lint": "golangci-lint run",
    "fmt": "cargo fmt",
    "clippy": "cargo clippy",
    "rubocop": "rubocop",
}


def task(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    if "run" not in call.words:
        return None
    path = join(call.cwd, CONFIG)
    asked = positional(call.arguments, "--hook-stage", "--color", "--from-ref", "--to-ref")[1:]
    scripts = [
        ShellScript(_script_text(repo, hook), call.cwd, path)
        for repo, hook in _hooks(tree, path)
        if not asked or string(hook, "id") in asked
    ]
    return RunnerTask("", scripts, runs_offline=False)


def defined(tree: RepoTree, path: str) -> DefinedTasks:
    """Each hook, without its arguments: one that is told to fix a file fails when it does."""
    tasks = {}
    for _, hook in _hooks(tree, path):
        name = string(hook, "id")
        command = string(hook, "entry") or (_PYTHON_HOOKS | _OTHER_HOOKS).get(name, name)
        tasks[f"pre-commit {name}"] = [ShellScript(command, folder_of(path), path)]
    return tasks


def file_patterns(tree: RepoTree, script: ShellScript) -> tuple[list[str], list[str]]:
    """The `files` and the `exclude` patterns of the hook that a script stands for, if any."""
    if not script.source.endswith(CONFIG):
        return [], []
    config = tree.parsed(script.source, _with_frozen_versions)
    for repo, hook in _hooks(tree, script.source):
        if _script_text(repo, hook) == script.text:
            included = strings(config, "files") + strings(hook, "files")
            excluded = strings(config, "exclude") + strings(hook, "exclude")
            return included, excluded
    return [], []


def _hooks(tree: RepoTree, path: str) -> Iterator[tuple[object, object]]:
    for repo in items(tree.parsed(path, _with_frozen_versions), "repos"):
        for hook in items(repo, "hooks"):
            yield repo, hook


def _with_frozen_versions(source: str) -> object:
    return yaml_strings(re.sub(r"rev: \S+ +# frozen: (\S+)", r"rev: \1", source))


def _script_text(repo: object, hook: object) -> str:
    name = string(hook, "id")
    options = shlex.join(strings(hook, "args"))
    entry = string(hook, "entry")
    if entry:
        takes_files = string(hook, "pass_filenames").lower() != "false"
        return f"{entry} {options} {UNKNOWN if takes_files else ''}"
    if name not in _PYTHON_HOOKS:
        return _OTHER_HOOKS.get(name, "")
    command = _PYTHON_HOOKS[name]
    package = command.split()[0]
    version = re.fullmatch(r"v?(\d+(?:\.\d+)+)", string(repo, "rev"))
    # A repository of many hooks has versions of its own.
    if version and package in string(repo, "repo").lower().rpartition("/")[2]:
        package += f"=={version[1]}"
    packages = [package, *strings(hook, "additional_dependencies")]
    files = UNKNOWN if name in ("mypy", "pyright") else "."
    return f"pip install {shlex.join(packages)}\n{command} {options} {files}"
