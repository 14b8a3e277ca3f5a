"""Follow a command through its wrappers to every program that it reaches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from pipeline.profile.linters import unknown_linter
from pipeline.profile.runners import task_of
from pipeline.profile.runners.task import Task
from pipeline.profile.shell import Call, Script, calls, unquote
from pipeline.profile.tools import Tool, kind_by_name, tool_of
from pipeline.profile.tree import Tree

_DEEPEST = 10
_MOST_CALLS = 3000


@dataclass(frozen=True)
class Reached:
    call: Call
    task: Task | None = None
    tool: Tool | None = None
    inside: tuple["Reached", ...] = ()

    def walk(self) -> Iterator["Reached"]:
        yield self
        for inner in self.inside:
            yield from inner.walk()


def reach(script: Script, tree: Tree) -> tuple[Reached, ...]:
    return _Follower(tree).follow(script, ())


class _Follower:
    def __init__(self, tree: Tree) -> None:
        self._tree, self._calls_left = tree, _MOST_CALLS

    def follow(self, script: Script, callers: tuple[tuple[str, str], ...]) -> tuple[Reached, ...]:
        return tuple(self._reached(call, callers) for call in calls(script))

    def _reached(self, call: Call, callers: tuple[tuple[str, str], ...]) -> Reached:
        self._calls_left -= 1
        if not (task := task_of(_with_env(call), self._tree)):
            return Reached(call, tool=tool_of(call) or unknown_linter(call, self._tree))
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


def _with_env(call: Call) -> Call:
    assigned = dict(unquote(word).split("=", 1) for word in call.env)
    return replace(
        call, script=replace(call.script, variables={**call.script.variables, **assigned})
    )
