"""Follow a command through its wrappers to every program that it reaches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from guardrails.ci.runners import task_of
from guardrails.ci.runners.task import RunnerTask
from guardrails.ci.shell import ShellCall, ShellScript, calls, unquote
from guardrails.ci.tools import CheckTool, kind_by_name, tool_of
from guardrails.ci.tree import RepoTree

ToolGuesser = Callable[[ShellCall, RepoTree], CheckTool | None]
_Callers = tuple[tuple[str, str], ...]  # The folder and the words of each enclosing call.

_DEEPEST = 10
_MOST_CALLS = 3000


@dataclass(frozen=True)
class Reached:
    """A call, and either the tool that it runs or the task with the calls inside it."""

    call: ShellCall
    task: RunnerTask | None = None
    tool: CheckTool | None = None
    inside: tuple["Reached", ...] = ()

    def walk(self) -> Iterator["Reached"]:
        yield self
        for inner in self.inside:
            yield from inner.walk()


def reach(script: ShellScript, tree: RepoTree, guess: ToolGuesser) -> tuple[Reached, ...]:
    """The calls of a script, each with what it leads to. `guess` is asked of unknown programs."""
    return _Follower(tree, guess).follow(script, ())


class _Follower:
    def __init__(self, tree: RepoTree, guess: ToolGuesser) -> None:
        self._tree = tree
        self._guess = guess
        self._calls_left = _MOST_CALLS

    def follow(self, script: ShellScript, callers: _Callers) -> tuple[Reached, ...]:
        return tuple(self._reached(call, callers) for call in calls(script))

    def _reached(self, call: ShellCall, callers: _Callers) -> Reached:
        self._calls_left -= 1
        task = task_of(_with_env_as_variables(call), self._tree)
        if task is None:
            return Reached(call, tool=tool_of(call) or self._guess(call, self._tree))

        here = (call.cwd, " ".join(call.words))
        if here in callers or len(callers) > _DEEPEST or self._calls_left < 0:
            # What was not read cannot be trusted.
            return Reached(call, replace(task, name="", runs_offline=False))

        purpose = kind_by_name(task.name) or call.script.purpose
        inside: list[Reached] = []
        for script in task.scripts:
            script = replace(script, exported=call.env, purpose=purpose)
            inside += self.follow(script, (*callers, here))
        return Reached(call, task, inside=tuple(inside))


def _with_env_as_variables(call: ShellCall) -> ShellCall:
    assigned = dict(unquote(word).split("=", 1) for word in call.env)
    variables = {**call.script.variables, **assigned}
    return replace(call, script=replace(call.script, variables=variables))
