"""Hooks download their tools and mend files as they go, so each is read as a direct call of its tool."""

import re
import shlex

from guardrails.ci.runners.task import RunnerTask
from guardrails.ci.shell import UNKNOWN, ShellCall, ShellScript, positional
from guardrails.ci.tree import RepoTree, items, join, string, strings, yaml_strings

CONFIG = ".pre-commit-config.yaml"

_PYTHON_HOOKS = {
    **dict.fromkeys(("ruff", "ruff-check"), "ruff check"),
    **dict.fromkeys(("black", "black-jupyter"), "black --check"),
    "ruff-format": "ruff format --check",
    "isort": "isort --check-only",
    **{
        name: name
        for name in ("flake8", "codespell", "yamllint", "typos", "interrogate", "mypy", "pyright")
    },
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
    path, asked = (
        join(call.cwd, CONFIG),
        positional(call.arguments, "--hook-stage", "--color", "--from-ref", "--to-ref")[1:],
    )
    repos = items(tree.parsed(path, _with_versions), "repos")
    hooks = [
        (repo, hook)
        for repo in repos
        for hook in items(repo, "hooks")
        if string(hook, "id") in asked or not asked
    ]
    return RunnerTask(
        "", [ShellScript(_text(*pair), call.cwd, path) for pair in hooks], runs_offline=False
    )


def _with_versions(source: str) -> object:
    return yaml_strings(re.sub(r"rev: \S+ +# frozen: (\S+)", r"rev: \1", source))


def _text(repo: object, hook: object) -> str:
    name, options = string(hook, "id"), shlex.join(strings(hook, "args"))
    if entry := string(hook, "entry"):
        return f"{entry} {options} {'' if string(hook, 'pass_filenames').lower() == 'false' else UNKNOWN}"
    if name not in _PYTHON_HOOKS:
        return _OTHER_HOOKS.get(name, "")
    command, version = _PYTHON_HOOKS[name], re.fullmatch(r"v?(\d+(?:\.\d+)+)", string(repo, "rev"))
    wanted = [
        command.split()[0] + (f"=={version[1]}" if version else ""),
        *strings(hook, "additional_dependencies"),
    ]
    files = UNKNOWN if name in ("mypy", "pyright") else "."
    return f"pip install {shlex.join(wanted)}\n{command} {options} {files}"
