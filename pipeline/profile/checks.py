"""Decide how to run the checks that a command reaches: through its wrapper if that is safe, or else directly."""

import re
from dataclasses import dataclass

from guardrails.ci.reach import Reached
from guardrails.ci.shell import ShellCall, positional
from guardrails.ci.tools import CheckTool, asks_for_no_check, is_costly, kind_by_name
from guardrails.ci.tree import RepoTree
from pipeline.profile import hazards

_NARROWS = re.compile(
    r" (?:-[kmp](?! not)|-pl|-run|--(?:package|projects|filter|tests?|bin|lib|doc|examples?|benches|target|shard"
    r"|manifest-path(?! \./Cargo)|platform"
    r"|no-default-features|activate-profiles|release))(?=[ =]|$)| -P\w| -Z|\.py\b|::"
)
_GENERIC = re.compile(
    r"(?:run|unit)?tests?|specs?|unit|ci|all|run|checks?|cov\w*|only|build|lint|types?|sh|py\w*|\d+"
)
_SINGLES_OUT = re.compile(
    r"^py\.?test(?: -\S+)* \S+\.py(?:::\S+)?(?: -\S+)*$|^go test(?!.*\.\.\.).* \./\w"
)
_TEST_PATH = re.compile(r"(?:\./)?(?:tests?|specs?)/.")
_NEEDS_MORE = re.compile(
    r" (?:--target[ =]|-Z|--shard|--splits|--new-from|--changed|--onlyChanged|--archive-file)"
)


@dataclass(frozen=True)
class Check:
    kind: str
    ecosystem: str  # Empty when neither its tools nor its runner tell.
    reached: Reached
    command: str
    exact: bool = True  # False when the repository's own form had to be changed.

    @property
    def tools(self) -> list[tuple[CheckTool, ShellCall]]:
        return [(one.tool, one.call) for one in self.reached.walk() if one.tool]

    @property
    def is_minor(self) -> bool:
        """Whether the project's main linter is still worth looking for."""
        is_named = self.reached.task and kind_by_name(self.reached.task.name)
        return (
            not is_named
            and bool(self.tools)
            and all(tool.reads_prose or not tool.known for tool, _ in self.tools)
        )

    @property
    def is_special(self) -> bool:
        """Whether its name, such as `test-flaky`, marks it as for a special purpose."""
        name = (
            self.reached.task.name if self.reached.task and self.kind in ("test", "build") else ""
        )
        return not all(map(_GENERIC.fullmatch, re.findall(r"[a-z]+", name)))

    @property
    def parts(self) -> frozenset[str]:
        """The packages and the paths that its test runners are pointed at. None means all."""
        runs = [call for tool, call in self.tools if tool.kind == "test"]
        packages = (
            name
            for call in runs
            for name in call.values("--package", *["-p"] * (call.program == "cargo"))
        )
        paths = (
            word for call in runs for word in positional(call.arguments) if _TEST_PATH.match(word)
        )
        return frozenset((*packages, *paths))

    @property
    def narrowness(self) -> int:
        """How far its options limit it to a part of the project."""
        inner = [call.line for _, call in self.tools] if self.reached.task else []
        return max(
            len(_NARROWS.findall(line)) for line in (self.command.removeprefix("python -m"), *inner)
        )


def checks_in(reached: Reached, tree: RepoTree, named_kind: str = "") -> list[Check]:
    if reached.tool:
        return _direct(reached, reached.tool, tree, named_kind)
    if not reached.task or asks_for_no_check(reached.call):
        return []
    if is_costly(" ".join([reached.task.name, *reached.call.values("--filter")])):
        return []
    own_kind = kind_by_name(reached.task.name)
    inner = [
        check for one in reached.inside for check in checks_in(one, tree, own_kind or named_kind)
    ]
    kind = _main_kind({check.kind for check in inner}, own_kind)
    if (
        not kind
        or not _can_run_whole(reached, tree)
        or _is_better_apart(inner)
        or _says_nothing(reached)
    ):
        return inner
    ecosystem = next(
        (check.ecosystem for check in inner if check.kind == kind), reached.task.ecosystem
    )
    whole = Check(kind, ecosystem, reached, _as_written(reached.call, list(reached.call.quoted)))
    return [*(check for check in inner if check.kind != kind), whole]


def _is_better_apart(inner: list[Check]) -> bool:
    """Apart, a lint failure cannot hide the tests, and each project gets its own set-up. A build may be needed."""
    kinds = {check.kind for check in inner}
    places = {
        (c.ecosystem, "" if c.ecosystem == "node" else c.reached.call.cwd)
        for c in inner
        if c.ecosystem
    }
    return len(places) > 1 or (
        len(kinds) > 1 and "build" not in kinds and all(check.exact for check in inner)
    )


def _main_kind(kinds: set[str], named: str) -> str:
    if named in kinds or not kinds:
        return named
    return next(kind for kind in ("test", "typecheck", "lint", "build") if kind in kinds)


def _says_nothing(reached: Reached) -> bool:
    """Such as the test script that `npm init` writes. Rake's tasks are mostly Ruby, which is not read."""
    programs = {one.call.program for one in reached.walk() if not one.task}
    return programs <= {"echo", "exit", "true", ":"} and reached.call.program != "rake"


def _can_run_whole(reached: Reached, tree: RepoTree) -> bool:
    return reached.call.stands_alone and all(_is_fit(one, tree) for one in reached.walk())


def _is_fit(one: Reached, tree: RepoTree) -> bool:
    if one.task and (
        not one.task.runs_offline
        or hazards.sounds_harmful(one.task.name)
        or is_costly(one.task.name)
    ):
        return False
    if "$" in one.call.program:
        return False  # It could be anything.
    if one.tool and (not one.tool.as_written or one.tool.ecosystem in ("maven", "gradle")):
        return False  # Those two must be told to work offline.
    return not hazards.is_unfit(one.call, tree)


def _direct(reached: Reached, tool: CheckTool, tree: RepoTree, named_kind: str) -> list[Check]:
    call = reached.call
    fixes = len(hazards.without_rewriting(call)) < len(call.quoted)
    tidies_a_build = named_kind == "build" and (fixes or hazards.formats(call))
    if tidies_a_build or _SINGLES_OUT.search(call.line):
        return []
    compiles = tool.program == "tsc" and named_kind == "build" and "--noEmit" not in call.words
    kind = "build" if compiles else tool.kind
    if not _is_usable(call, tool, tree) or (fixes and "--check" in tool.plain):
        return [Check(kind, tool.ecosystem, reached, tool.plain, exact=False)]
    program = "cargo" if call.program == "cross" else call.program
    arguments = [
        word for word in hazards.without_rewriting(call)[1:] if not word.startswith("+")
    ]  # No `+nightly`.
    return [
        Check(
            kind, tool.ecosystem, reached, _as_written(call, [program, *arguments]), exact=not fixes
        )
    ]


def _is_usable(call: ShellCall, tool: CheckTool, tree: RepoTree) -> bool:
    unfit = hazards.is_harmful(call, tree) or hazards.formats(call) or _NEEDS_MORE.search(call.line)
    return tool.as_written and call.stands_alone and not unfit


def _as_written(call: ShellCall, words: list[str]) -> str:
    """Without its launcher, as the environment is already active."""
    as_module = call.launcher and re.fullmatch(r"-[A-Z]*m", call.launcher[-1])
    python = ["python", "-m"] if as_module else ["python"] if words[0].endswith("manage.py") else []
    return " ".join([*python, *words])
