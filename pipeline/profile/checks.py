"""Decide how to run the checks that a command reaches: through its wrapper, or each directly."""

import re
from dataclasses import dataclass

from guardrails.ci.reach import Reached
from guardrails.ci.shell import ShellCall, positional
from guardrails.ci.tools import CheckTool, asks_for_no_check, is_costly, kind_by_name
from guardrails.ci.tree import RepoTree, join
from pipeline.profile import hazards

# Options and arguments that limit a command to a part of the project.
_NARROWS = re.compile(
    r" (?:-[kmp](?! not)|-pl|-run|--(?:package|projects|filter|tests?|bin|lib|doc|examples?"
    r"|benches|target|shard|manifest-path(?! \./Cargo)|platform"
    r"|no-default-features|activate-profiles|release))(?=[ =]|$)| -P\w| -Z|(?<!manage)\.py\b|::"
)
# Words in a task's name that say nothing of a special purpose.
_GENERIC = re.compile(
    r"(?:run|unit)?tests?|specs?|unit|ci|all|run|checks?|cov\w*|only|build|lint|types?|sh|py\w*|\d+"
)
_SINGLES_OUT = re.compile(
    r"^py\.?test(?: -\S+)* \S+\.py(?:::\S+)?(?: -\S+)*$|^go test(?!.*\.\.\.).* \./\w"
)
_TEST_PATH = re.compile(r"(?:\./)?(?:tests?|specs?)/.")
_PACKAGES_TESTS = re.compile(r"(?:\./)?(\w[\w./-]*)/tests?/?")
# Options that need another toolchain, other shards or the history of CI.
_NEEDS_MORE = re.compile(
    r" (?:--target[ =]|-Z|--shard|--splits|--new-from|--changed|--onlyChanged|--archive-file)"
)
# Switches with which a suite takes in its tests that need a network.
_OPTS_INTO_NETWORK = re.compile(
    r"--(?:run-?|with-|enable-)?(?:integration|e2e|network|online|remote-data|docker)(?:-tests)?"
)


@dataclass(frozen=True)
class CheckCommand:
    """One way to run a check."""

    kind: str
    ecosystem: str  # Empty when neither its tools nor its runner tell.
    reached: Reached
    command: str
    exact: bool = True  # False when the repository's own form had to be changed.

    @property
    def cwd(self) -> str:
        return self.reached.call.cwd

    @property
    def tools(self) -> list[tuple[CheckTool, ShellCall]]:
        return [(one.tool, one.call) for one in self.reached.walk() if one.tool]

    @property
    def is_minor(self) -> bool:
        """Whether it is so minor that the project's main linter is still worth looking for."""
        task = self.reached.task
        if not self.tools or (task and kind_by_name(task.name)):
            return False
        if self.kind == "test":
            return False
        return all(tool.reads_prose or not tool.known for tool, _ in self.tools)

    @property
    def is_special(self) -> bool:
        """Whether its name, such as `test-flaky`, marks it as for a special purpose."""
        if not self.reached.task or self.kind not in ("test", "build"):
            return False
        words = re.findall(r"[a-z]+", self.reached.task.name)
        return not all(map(_GENERIC.fullmatch, words))

    @property
    def parts(self) -> frozenset[str]:
        """The packages and paths at which its test runners are pointed. None means all."""
        parts: set[str] = set()
        for tool, call in self.tools:
            if tool.kind == "test":
                options = ("--package", "-p") if call.program == "cargo" else ("--package",)
                parts.update(call.values(*options))
                parts.update(filter(_TEST_PATH.match, positional(call.arguments)))
        return frozenset(parts)

    @property
    def packages(self) -> frozenset[str]:
        """The folders whose `tests` it is pointed at, as `api` for `pytest api/tests`."""
        folders = set()
        for tool, call in self.tools:
            for word in positional(call.arguments) if tool.kind == "test" else ():
                found = _PACKAGES_TESTS.fullmatch(word)
                if found:
                    folders.add(join(call.cwd, found[1]))
        return frozenset(folders)

    @property
    def narrowness(self) -> int:
        """How many of its options limit it to a part of the project."""
        lines = [self.command.removeprefix("python -m")]
        if self.reached.task:
            lines += [call.line for _, call in self.tools]
        return max(len(_NARROWS.findall(line)) for line in lines)


def checks_in(reached: Reached, tree: RepoTree, named_kind: str = "") -> list[CheckCommand]:
    """The checks behind a call. `named_kind` is what the name of an enclosing task suggests."""
    if reached.tool:
        return _direct(reached, reached.tool, tree, named_kind)
    task = reached.task
    if not task or asks_for_no_check(reached.call):
        return []
    if is_costly(" ".join([task.name, *reached.call.values("--filter")])):
        return []

    own_kind = kind_by_name(task.name)
    inner: list[CheckCommand] = []
    for one in reached.inside:
        inner += checks_in(one, tree, own_kind or named_kind)
    kind = _main_kind({check.kind for check in inner}, own_kind)
    if not kind or not can_run_whole(reached, tree):
        return inner
    if _is_better_apart(inner) or says_nothing(reached):
        return inner

    ecosystems = [check.ecosystem for check in inner if check.kind == kind]
    ecosystem = ecosystems[0] if ecosystems else task.ecosystem
    whole = CheckCommand(kind, ecosystem, reached, as_written(reached.call))
    return [*(check for check in inner if check.kind != kind), whole]


def can_run_whole(reached: Reached, tree: RepoTree) -> bool:
    """Whether a call, with all that it leads to, is safe and able to run in the sandbox."""
    return reached.call.stands_alone and all(_is_fit(one, tree) for one in reached.walk())


def says_nothing(reached: Reached) -> bool:
    """Whether a task only prints, as does the test script that `npm init` writes."""
    if reached.call.program == "rake":  # Its tasks are mostly Ruby, which is not read.
        return False
    programs = {one.call.program for one in reached.walk() if not one.task}
    return programs <= {"echo", "exit", "true", ":"}


def as_written(call: ShellCall, words: list[str] | None = None) -> str:
    """The call, or other words for it, without its launcher: the environment is already active."""
    words = words or list(call.quoted)
    if call.launcher and re.fullmatch(r"-[A-Z]*m", call.launcher[-1]):
        return " ".join(["python", "-m", *words])
    if words[0].endswith(".py"):
        return " ".join(["python", *words])
    return " ".join(words)


def _is_better_apart(inner: list[CheckCommand]) -> bool:
    """Whether to run a wrapper's checks one by one.

    Then a linter's failure cannot hide the tests, and each project gets its own set-up.
    """
    projects = set()
    for check in inner:
        if check.ecosystem:
            projects.add((check.ecosystem, "" if check.ecosystem == "node" else check.cwd))
    if len(projects) > 1:
        return True
    kinds = {check.kind for check in inner}
    if "test" in kinds and kinds & {"lint", "typecheck"}:
        return all(check.exact for check in inner if check.kind == "test")
    return len(kinds) > 1 and "build" not in kinds and all(check.exact for check in inner)


def _main_kind(kinds: set[str], named: str) -> str:
    if named in kinds or not kinds:
        return named
    return next(kind for kind in ("test", "typecheck", "lint", "build") if kind in kinds)


def _is_fit(one: Reached, tree: RepoTree) -> bool:
    task = one.task
    if task and (not task.runs_offline or is_costly(task.name)):
        return False
    if task and hazards.sounds_harmful(task.name):
        return False
    if "$" in one.call.program:  # It could be anything.
        return False
    if one.tool and not one.tool.as_written:
        return False
    if one.tool and one.tool.ecosystem in ("maven", "gradle"):  # They must be told to be offline.
        return False
    return not hazards.is_unfit(one.call, tree)


def _direct(
    reached: Reached, tool: CheckTool, tree: RepoTree, named_kind: str
) -> list[CheckCommand]:
    """The check for one call of a tool, in a form that only looks."""
    call = reached.call
    words = hazards.without_rewriting(call)
    fixes = len(words) < len(call.quoted)
    tidies_a_build = named_kind == "build" and (fixes or hazards.formats(call))
    if tidies_a_build or _SINGLES_OUT.search(call.line):
        return []
    compiles = tool.program == "tsc" and named_kind == "build" and "--noEmit" not in call.words
    kind = "build" if compiles else tool.kind
    if not _is_usable(call, tool, tree) or (fixes and "--check" in tool.plain):
        return [CheckCommand(kind, tool.ecosystem, reached, tool.plain, exact=False)]

    program = "cargo" if call.program == "cross" else call.program
    if program.endswith(".py"):
        program = call.quoted[0]
    arguments = [word for word in words[1:] if not _needs_more_than_the_sandbox(word)]
    command = as_written(call, [program, *arguments])
    return [CheckCommand(kind, tool.ecosystem, reached, command, exact=not fixes)]


def _needs_more_than_the_sandbox(word: str) -> bool:
    """Whether an argument asks for another toolchain, as `+nightly` does, or for a network."""
    return word.startswith("+") or bool(_OPTS_INTO_NETWORK.fullmatch(word))


def _is_usable(call: ShellCall, tool: CheckTool, tree: RepoTree) -> bool:
    if hazards.is_harmful(call, tree) or hazards.formats(call) or _NEEDS_MORE.search(call.line):
        return False
    return tool.as_written and call.stands_alone
