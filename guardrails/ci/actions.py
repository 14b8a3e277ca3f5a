"""The commands that well-known Actions stand for."""

import re
from collections import defaultdict

_GOLANGCI = "go install golangci-lint@{version}\ngolangci-lint run {args}"
_COMMANDS = {
    r"golangci-lint": _GOLANGCI,
    r"staticcheck": "staticcheck ./...",
    r"pre-commit/action|prek-action": "pre-commit run",
    r"ruff-action": "ruff {args_or_check} {src}",
    r"psf/black": "black --check {src_or_here}",
    r"isort-action": "isort --check-only .",
    r"crate-ci/typos": "typos",
    r"flake8": "flake8",
    r"codespell$": "codespell",
    r"yamllint|yaml-lint": "yamllint .",
    r"pyright-action": "pyright",
    r"actions-rs(-plus)?/cargo$|rs-cargo$": "cargo {command} {args}",
    r"clippy": "cargo clippy {args}",
    r"rustfmt": "cargo fmt --all --check",
    r"gradle-build-action|gradle-command-action|setup-gradle": "gradle {arguments}",
    r"rubocop": "rubocop",
    r"standard-ruby-action": "standardrb",
    r"action-eslint|eslint-action": "eslint .",
    r"retry|xvfb": "{command}{run}",
}


def command_of(action: str, inputs: dict[str, str]) -> str:
    """The script that stands for a step's `uses` with these inputs, or nothing."""
    name = action.partition("@")[0].lower()
    values = defaultdict(str, inputs)
    values["args_or_check"] = inputs.get("args", "check")
    values["src_or_here"] = inputs.get("src", ".")
    for pattern, form in _COMMANDS.items():
        if re.search(pattern, name):
            return form.format_map(values)
    return ""
