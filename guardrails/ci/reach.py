"""Follow a command through its wrappers to every program that it reaches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from guardrails.ci.runners import task_of
from guardrails.ci.runners.task import RunnerTask
from guardrails.ci.shell import ShellCall, ShellScript, calls, unquote
from guardrails.ci.tools import CheckTool, kind_by_name, tool_of
from guardrails.ci.tree import RepoTree

_DEEPEST = 10
_MOST_CALLS = 3000


@dataclass(frozen=True)
class Reached:
    call: ShellCall
    task: RunnerTask | None = None
    tool: CheckTool | None = None
    inside: tuple["Reached", ...] = ()

    def walk(self) -> Iterator["Reached"]:
        yield self
        for inner in self.inside:
            yield from inner.walk()


ToolGuesser = Callable[[ShellCall, RepoTree], CheckTool | None]


def reach(script: ShellScript, tree: RepoTree, guess: ToolGuesser) -> tuple[Reached, ...]:
    """The calls of a script, each with what it leads to. `guess` is asked about unknown programs."""
    return _Follower(tree, guess).follow(script, ())


class _Follower:
    def __init__(self, tree: RepoTree, guess: ToolGuesser) -> None:
        self._guess = guess
        self._tree, self._calls_left = tree, _MOST_CALLS

    def follow(
        self, script: ShellScript, callers: tuple[tuple[str, str], ...]
    ) -> tuple[Reached, ...]:
        return tuple(self._reached(call, callers) for call in calls(script))

    def _reached(self, call: ShellCall, callers: tuple[tuple[str, str], ...]) -> Reached:
        self._calls_left -= 1
        if not (task := task_of(_with_env(call), self._tree)):
            return Reached(call, tool=tool_of(call) or self._guess(call, self._tree))
        here = (call.cwd, " ".join(call.words))
        if here in callers or len(callers) > _DEEPEST or self._calls_left < 0:
            return Reached(
                call, replace(task, name="", runs_offline=False)
            )  # What was not read cannot be trusted.
        purpose = kind_by_name(task.name) or call.script.purpose
        scripts = [replace(script, exported=call.env, purpose=purpose) for script in task.scripts]
        return Reached(
            call,
            task,
            inside=tuple(one for s in scripts for one in self.follow(s, (*callers, here))),
        )


def _with_env(call: ShellCall) -> ShellCall:
    assigned = dict(unquote(word).split("=", 1) for word in call.env)
    return replace(
        call, script=replace(call.script, variables={**call.script.variables, **assigned})
    )
