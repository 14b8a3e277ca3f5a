"""Look behind task runners and shell scripts, to learn what a call really runs."""

import re
from collections.abc import Callable
from dataclasses import replace

from guardrails.ci.runners import make, npm, pre_commit, python, rake, recipes, tox
from guardrails.ci.runners.task import RunnerTask
from guardrails.ci.shell import ShellCall, ShellScript, calls, positional
from guardrails.ci.tools import tool_of
from guardrails.ci.tree import RepoTree, join

_RUNNERS: dict[str, Callable[[ShellCall, RepoTree], RunnerTask | None]] = {
    **dict.fromkeys(("make", "gmake"), make.task),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun", "nr", "node"), npm.script),
    **dict.fromkeys(("run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently"), npm.several),
    **dict.fromkeys(("turbo", "lerna", "nx"), npm.across_workspace),
    **dict.fromkeys(("pre-commit", "pre_commit", "prek"), pre_commit.task),
    "tox": tox.task,
    "nox": python.nox,
    "hatch": python.hatch,
    "pdm": python.pdm,
    "poe": python.poe,
    "rake": rake.task,
    "just": recipes.just,
    "task": recipes.taskfile,
}


def task_of(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    if call.program in ("mvnw", "gradlew"):
        return None
    return _RUNNERS.get(call.program, _shell_script)(call, tree) or _passed_on(call)


def _passed_on(call: ShellCall) -> RunnerTask | None:
    """A repository's own helper, such as a retry function, that is given a command to run."""
    is_function = f"{call.program}()" in call.script.text
    skipped = 1 if is_function else 2 if re.match(r"node \S+\.[cm]?js ", call.line) else 0
    script = replace(call.script, text=" ".join(call.quoted[skipped:]), cwd=call.cwd)
    inner = calls(script) if skipped else []
    return RunnerTask("", [script]) if any(tool_of(one) or one.launcher for one in inner) else None


def _shell_script(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    by_shell = call.program in ("sh", "bash", "source", ".")
    if by_shell and (inline := call.values("-c", "-ec", "-lc")):
        return RunnerTask("", [ShellScript(inline[0], call.cwd, call.script.source)])
    name = "".join(positional(call.arguments)[:1]) if by_shell else call.words[0]
    path = join(call.cwd, name)
    if path not in tree or not (by_shell or ("/" in name and _is_shell(path, tree))):
        return None
    given = call.words[call.words.index(name) + 1 :]
    numbered = {str(number): word for number, word in enumerate(given, 1)}
    variables = {**call.script.variables, **numbered, "@": " ".join(given), "*": " ".join(given)}
    return RunnerTask(
        path.rpartition("/")[2], [ShellScript(tree.text(path), call.cwd, path, variables)]
    )


def _is_shell(path: str, tree: RepoTree) -> bool:
    return path.endswith(".sh") or bool(re.match(r"#!.*\b(?:ba|z|da)?sh\b", tree.text(path)))
