"""The checks that a script runs, each limited by whatever narrows it or hides its failure."""

import re
from collections.abc import Iterable, Iterator

from guardrails.ci.reach import Reached, reach
from guardrails.ci.runners import RUNNERS, SHELLS
from guardrails.ci.shell import ShellCall, ShellScript, positional
from guardrails.ci.tools import CheckTool, any_tool_of, command_words, kind_by_name
from guardrails.ci.tree import RepoTree
from guardrails.integrity.tooling.arguments import (
    FAILURE_IGNORED,
    Invocation,
    read_arguments,
    split_words,
    variable_limits,
)

EXITS_EARLY = "the script can exit before it or in spite of it"

_ALTERS_TESTS = re.compile(
    r"(rm|mv|sed -i|truncate|git (checkout|restore|rm|stash))\b.*"
    r"(\btests?/\S*\.\w{1,3}\b|[_.](test|spec)\.|\btests?/?$)"
)
_ONLY_LOOKS = {"--check", "--check-only", "-c", "-l", "--list-different", "--diff"}
_DOES_NOTHING = {"echo", "printf", "exit", "true", ":", "cd", "set", "pip"}
_MAY_RUN_TESTS = re.compile(r"test|spec|verify|e2e|cov(?!eralls)|^(ci|check)(\.sh)?$")
# What these runners do when they are given no name that says otherwise.
_USUAL_KINDS = {
    "tox": "test",
    "nox": "test",
    "rake": "test",
    "pre-commit": "lint",
    "prek": "lint",
}


class ScriptChecks:
    """The checks of scripts that run one after another, such as the steps of a job."""

    def __init__(self, tree: RepoTree) -> None:
        self._tree = tree
        self._lasting: set[str] = set()  # The limits that earlier commands put on later ones.

    def of(self, scripts: Iterable[ShellScript]) -> list[Invocation]:
        found: list[Invocation] = []
        for script in scripts:
            found += self._of_calls(reach(script, self._tree, _any_tool))
        return found

    def _of_calls(self, calls: Iterable[Reached]) -> list[Invocation]:
        found = []
        exited: set[int] = set()  # An `exit` ends its own script only.
        for reached in calls:
            call = reached.call
            limits = [*_call_limits(call), *self._lasting]
            if id(call.script) in exited:
                limits.append(EXITS_EARLY)
            found += [check.limited(*limits) for check in self._of_call(reached)]
            if re.fullmatch(r"exit( 0)?|trap .*exit 0.*", call.line):
                exited.add(id(call.script))
            self._lasting.update(_lasting_limits(call))
        return found

    def _of_call(self, reached: Reached) -> list[Invocation]:
        call = reached.call
        if f"{call.program}()" in call.script.text and not reached.task:
            return []  # A function of the script's own, whatever it is named.
        if reached.tool:
            return _of_tool(reached.tool, call)
        inside = self._of_calls(reached.inside)
        if not inside:
            return _by_name(reached)
        return [check.limited(*_wrapper_limits(call)) for check in inside]


def _any_tool(call: ShellCall, tree: RepoTree) -> CheckTool | None:
    return any_tool_of(call)


def _call_limits(call: ShellCall) -> Iterator[str]:
    if call.failure_ignored:
        yield FAILURE_IGNORED
    for condition in call.conditions:
        yield f"it runs only {condition}"
    yield from variable_limits(call.environment)
    if re.search(r"python[\d.]* -O", " ".join(call.launcher)):
        yield "assertions are compiled out"
    if " grep -v" in call.line:
        yield "what it is given is filtered"


def _lasting_limits(call: ShellCall) -> Iterator[str]:
    if _ALTERS_TESTS.match(call.line):
        yield "the tests are altered before it"
    if call.program == "echo":  # A workflow sets a variable by writing it to a file.
        assignments = [word.split("=", 1) for word in call.arguments if "=" in word]
        yield from variable_limits(dict(assignments))


def _wrapper_limits(call: ShellCall) -> frozenset[str]:
    """What a task runner's own flags leave out. Those after `--` are judged with the tool."""
    if call.program not in RUNNERS:
        return frozenset()
    own = split_words(" ".join(call.quoted[1:]).partition(" -- ")[0])
    return read_arguments("", call.program, own).limits


def _of_tool(tool: CheckTool, call: ShellCall) -> list[Invocation]:
    is_formatter = bool(re.search("--check|format|fmt", tool.plain))
    if tool.kind == "build" or (tool.kind != "test" and _rewrites_files(tool, call)):
        return []
    command = command_words(tool, call)
    usual = tool.plain.split()
    arguments = [word for word in call.arguments if word not in command or word not in usual]
    found = read_arguments("format" if is_formatter else tool.kind, tool.name, arguments)
    # With what launches it, such as `nyc --lines 90`.
    threshold = read_arguments("", "", list(call.launcher)).threshold
    targets = found.targets - {*command, "run", "check", "discover"}
    if tool.ecosystem in ("maven", "gradle"):
        targets = frozenset()  # Their words are goals, not paths.
    return [found._replace(targets=targets, threshold=found.threshold + threshold)]


def _rewrites_files(tool: CheckTool, call: ShellCall) -> bool:
    """Whether a linter or formatter fixes what it finds, and so is no check."""
    if "--fix" in call.arguments or "--write" in call.arguments:
        return True
    return "--check" in tool.plain and _ONLY_LOOKS.isdisjoint(call.arguments)


def _by_name(reached: Reached) -> list[Invocation]:
    """The checks that a task is named for, when no known tool is seen inside it."""
    call = reached.call
    if reached.inside:
        return _of_unknown_programs(reached)
    names = _task_names(reached)
    limits = set(read_arguments("", call.program, call.arguments).limits)
    if call.program in SHELLS:
        limits.clear()
    elif reached.task and any("/" in word for word in positional(call.arguments, "--prefix", "-C")):
        limits.add("it is given only some files")
    found = []
    for name in names:
        kind = kind_by_name(name) or _USUAL_KINDS.get(call.program, "")
        if not kind and _MAY_RUN_TESTS.search(name) and not re.search("upload|codecov", name):
            kind = "test"
        if kind not in ("", "build"):
            found.append(Invocation(kind, f"{call.program} {name}".strip()).limited(*limits))
    return found


def _task_names(reached: Reached) -> list[str]:
    """What a call asks for, when the file that would explain it is missing or cannot be read."""
    call = reached.call
    if reached.task and reached.task.scripts:
        return []  # It was read, and holds no command.
    if call.program in _USUAL_KINDS and "install" not in call.words:
        return [" ".join(positional(call.arguments))]
    if reached.task:
        return reached.task.name.split()
    if call.program in ("just", "task", *SHELLS):
        return [name.rpartition("/")[2] for name in positional(call.arguments)[:1]]
    is_script = re.search(r"^\./|\.sh$|^scripts?/", call.words[0])
    return [call.program] if is_script else []


def _of_unknown_programs(reached: Reached) -> list[Invocation]:
    name = reached.task.name if reached.task else ""
    kind = kind_by_name(name) or _USUAL_KINDS.get(reached.call.program, "")
    working = [inner.call for inner in reached.inside if inner.call.program not in _DOES_NOTHING]
    if kind in ("", "build") or not working:
        return []
    return [guessed_check(kind, f"{reached.call.program} {name}".strip(), working[-1])]


def guessed_check(kind: str, tool: str, call: ShellCall) -> Invocation:
    return Invocation(kind, tool, is_guess=True).limited(*_call_limits(call))


def checks_of_task(title: str, scripts: list[ShellScript], tree: RepoTree) -> list[Invocation]:
    """The checks of a task that a file defines, such as `make test`."""
    found = ScriptChecks(tree).of(scripts)
    kind = kind_by_name(title.partition(" ")[2].rpartition("/")[2])
    if found or kind in ("", "build") or not scripts:
        return found
    last_calls = [reached.call for reached in reach(scripts[-1], tree, _any_tool)]
    working = [call for call in last_calls if call.program not in _DOES_NOTHING]
    return [guessed_check(kind, title, call) for call in working[-1:]]
