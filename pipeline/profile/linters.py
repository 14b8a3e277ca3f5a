"""Linters that Frankie does not know. What a repository calls lint is lint, if its own set-up provides the program.

A wrong guess costs little: lint runs on a copy that is put back, and a failure that the base has too is excused.
"""

import re
from dataclasses import replace

from guardrails.ci.shell import ShellCall, positional
from guardrails.ci.tools import CheckTool, asks_for_no_check, is_costly
from guardrails.ci.tree import RepoTree, join
from pipeline.profile import hazards

_TELLING_PROGRAM = re.compile(r"lint(?!-staged)|checker")
_PLUMBING = re.compile(
    r"[.:\[]|echo|printf|exit|true|false|test|cd|set|export|cat|cp|mv|rm|mkdir|git|grep|find|sed|diff|shx|rimraf"
    r"|pip3?|uv|poetry|pdm|hatch|tox|nox|pre.commit|prek|coverage|npm|pnpm|yarn|bun|turbo|bundle|gem|rake"
)
_BY_LAUNCHER = {
    "python": r"uvx|uv|pipx|poetry|pipenv|python[\d.]*",
    "node": r"npx|bunx|p?npm|yarn",
    "ruby": "bundle",
}
_BY_INTERPRETER = {"python": r"python[\d.]*", "node": "node"}
_BY_INSTALLER = {"python": r"pip3? install", "go": "go install"}


def unknown_linter(call: ShellCall, tree: RepoTree) -> CheckTool | None:
    is_called_lint = (
        call.script.purpose == "lint"
        if call.script.purpose
        else _TELLING_PROGRAM.search(call.program)
    )
    if not is_called_lint or not _may_be_a_check(call, tree):
        return None
    ecosystem = _provider(call, tree)
    return CheckTool(ecosystem, "lint", "", call.line, known=False) if ecosystem else None


def _may_be_a_check(call: ShellCall, tree: RepoTree) -> bool:
    if _PLUMBING.fullmatch(call.program) or asks_for_no_check(call) or is_costly(call.program):
        return False
    return (
        call.stands_alone
        and not call.output
        and not hazards.is_unfit(replace(call, launcher=()), tree)
    )


def _provider(call: ShellCall, tree: RepoTree) -> str:
    """The ecosystem whose set-up brings the program."""
    for ecosystem, interpreter in _BY_INTERPRETER.items():
        if re.fullmatch(interpreter, call.program):
            return ecosystem * any(
                join(call.cwd, path) in tree for path in positional(call.arguments)[:1]
            )
    if call.script.source.endswith("package.json"):
        return "node"
    started_by = "".join(call.launcher[:1]).rpartition("/")[2]
    launching = [
        name for name, launcher in _BY_LAUNCHER.items() if re.fullmatch(launcher, started_by)
    ]
    return next(iter(launching or _installing(call, tree)), "")


def _installing(call: ShellCall, tree: RepoTree) -> list[str]:
    around, word = (
        f"{call.script.text}\n{tree.text(call.script.source)}",
        rf"\b{re.escape(call.program)}(?![\w/.-])",
    )
    installers = [
        name for name, install in _BY_INSTALLER.items() if re.search(rf"{install} .*{word}", around)
    ]
    is_listed = re.search(rf"""["']{word}""", tree.text(join(call.cwd, "pyproject.toml")))
    return installers + ["python"] * bool(is_listed)
