"""Recognise checks whose programs are in no table: a repository's own linters and test scripts.

What a repository calls lint is lint, if its own set-up provides the program. A wrong guess costs
little: lint runs on a copy that is put back, and a failure that the base has too is excused.
"""

import re
from dataclasses import replace
from fnmatch import filter as matching

from guardrails.ci.shell import ShellCall, positional
from guardrails.ci.tools import CheckTool, asks_for_no_check, is_costly
from guardrails.ci.tree import RepoTree, join
from guardrails.integrity.paths import is_test_file
from pipeline.profile import hazards

_TELLING_PROGRAM = re.compile(r"lint(?!-staged)|checker")
_TEST_SCRIPT = re.compile(r"(?:^|/)(?:run[_-]?)?tests?(?:/(?:index|run|all))?(?:\.py|\.[cm]?js)?$")
_PLUMBING = re.compile(
    r"[.:\[]|echo|printf|exit|true|false|test|cd|set|export|cat|cp|mv|rm|mkdir|git|grep|find|sed"
    r"|diff|shx|rimraf|pip3?|uv|poetry|pdm|hatch|tox|nox|pre.commit|prek|coverage|npm|pnpm|yarn"
    r"|bun|turbo|bundle|gem|rake"
)
_BY_LAUNCHER = {
    "python": r"uvx|uv|pipx|poetry|pipenv|python[\d.]*",
    "node": r"npx|bunx|p?npm|yarn",
    "ruby": "bundle",
}
_BY_INSTALLER = {"python": r"pip3? install", "go": "go install"}


def guess_tool(call: ShellCall, tree: RepoTree) -> CheckTool | None:
    kind = _kind_of(call, tree)
    if not kind or not _may_be_a_check(call, tree):
        return None
    ecosystem = _provider(call, tree)
    if not ecosystem:
        return None
    return CheckTool(ecosystem, kind, "", call.line, known=False)


def own_script(call: ShellCall, tree: RepoTree) -> tuple[str, str]:
    """The ecosystem and path of the repository's Python or JavaScript file that a call runs."""
    if call.program.endswith(".py"):
        ecosystem = "python"
        words = call.words[:1]
    else:
        ecosystem = _interpreted_by(call.program)
        words = positional(call.arguments)[:1]
    for word in words:
        path = join(call.cwd, word)
        if ecosystem and path in tree:
            return ecosystem, path
    return "", ""


def _interpreted_by(program: str) -> str:
    if re.fullmatch(r"python[\d.]*", program):
        return "python"
    return "node" if program in ("node", "tsx", "ts-node") else ""


def _kind_of(call: ShellCall, tree: RepoTree) -> str:
    _, script = own_script(call, tree)
    if _TEST_SCRIPT.search(script) or re.match(r"django(?:-admin)? test\b", call.line):
        return "test"
    if _runs_test_module(call, tree):
        return "test"
    purpose = call.script.purpose
    if purpose == "lint" or (purpose in ("", "test") and _TELLING_PROGRAM.search(call.program)):
        return "lint"
    return "test" if purpose == "test" and _is_given_only_tests(call, tree) else ""


def _runs_test_module(call: ShellCall, tree: RepoTree) -> bool:
    """As in `python -m shop.test`."""
    module = call.program.replace(".", "/")
    if "-m" not in call.launcher or not _TEST_SCRIPT.search(module):
        return False
    return bool(tree.first(".", f"{module}.py", f"{module}/__main__.py"))


def _is_given_only_tests(call: ShellCall, tree: RepoTree) -> bool:
    """Whether its arguments name files, and all of those are tests."""
    named = []
    for word in positional(call.arguments):
        named += matching(tree.paths, join(call.cwd, word).replace("**/", ""))
    return bool(named) and all(map(is_test_file, named))


def _may_be_a_check(call: ShellCall, tree: RepoTree) -> bool:
    if _PLUMBING.fullmatch(call.program) or asks_for_no_check(call) or is_costly(call.program):
        return False
    if not call.stands_alone or call.output:
        return False
    return not hazards.is_unfit(replace(call, launcher=()), tree)


def _provider(call: ShellCall, tree: RepoTree) -> str:
    """The ecosystem whose set-up brings the program, or an empty string."""
    if _interpreted_by(call.program) or call.program.endswith(".py"):
        return own_script(call, tree)[0]
    if call.program.startswith("django"):
        return "python"
    if call.script.source.endswith("package.json"):
        return "node"
    started_by = call.launcher[0].rpartition("/")[2] if call.launcher else ""
    for ecosystem, launcher in _BY_LAUNCHER.items():
        if re.fullmatch(launcher, started_by):
            return ecosystem
    return _installer(call, tree)


def _installer(call: ShellCall, tree: RepoTree) -> str:
    """The ecosystem in which the script, or the project's manifest, installs the program."""
    nearby_text = f"{call.script.text}\n{tree.text(call.script.source)}"
    word = rf"\b{re.escape(call.program)}(?![\w/.-])"
    for ecosystem, install in _BY_INSTALLER.items():
        if re.search(rf"{install} .*{word}", nearby_text):
            return ecosystem
    pyproject = tree.text(join(call.cwd, "pyproject.toml"))
    return "python" if re.search(rf"""["']{word}""", pyproject) else ""
