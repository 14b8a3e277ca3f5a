"""The scripted model of a replay. It knows the merged patch, and nothing else."""

import shlex
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from evals import replies
from evals.replay.source import MergedChange
from evals.simulator.model.rules import Json
from evals.simulator.model.script import call, opening, results
from evals.simulator.model.server import Turn

MOST_TURNS = 3
APPLIED = "The patch applied."
DEPENDENCY_FILES = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements*.txt",
    "package.json",
    "go.mod",
    "Cargo.toml",
    "Gemfile",
    "*.lock",
    "*.lockb",
    "*-lock.json",
    "*-lock.yaml",
)


class PatchApplier:
    """Builds by applying the patch. It never fixes a check, and never argues with the guard.

    Every other worker gets its usual passive reply, so no examiner writes tests, no set-up worker
    makes a plan, and a reworded test is accepted.
    """

    def __init__(self, change: MergedChange, patch_file: Path) -> None:
        self._change = change
        self._patch_file = patch_file
        self._rounds = 0
        self.complaints: list[str] = []  # Why Frankie sent the change back, each time.

    async def __call__(self, request: Json) -> Turn:
        tools = {tool["name"] for tool in request.get("tools", ())}
        if replies.BUILDER in tools:
            return self._build(request)
        if replies.GATE in tools:
            return replies.accept(self._change.title)
        for tool, reply in replies.USUAL.items():
            if tool in tools:
                return reply if isinstance(reply, Turn) else reply(request)
        raise LookupError(f"A replay has no reply for a worker with {sorted(tools)}.")

    def _build(self, request: Json) -> Turn:
        turn = len(request["messages"]) // 2
        if turn == 0:
            return self._begin_round(request)
        if turn == 1 and self._rounds == 1 and APPLIED not in results(request):
            return replies.hand_off(f"The merged patch does not apply: {results(request)[:500]}")
        if turn > MOST_TURNS:
            return replies.hand_off(results(request)[:500])
        return replies.finish(self._change.title)(request)

    def _begin_round(self, request: Json) -> Turn:
        self._rounds += 1
        if self._rounds == 1:
            return self._apply()

        task = opening(request).rpartition("This round")[2]
        self.complaints.append(task.lstrip(":, ")[:3000])
        if len(self.complaints) > 1:
            return replies.hand_off("The merged change was sent back twice.")
        return replies.finish(self._change.title)(request)

    def _apply(self) -> Turn:
        """The patch goes into the index first, so that line endings on disk cannot spoil it."""
        script = f"""
            set -e
            before=$(git write-tree)
            git apply --cached --whitespace=nowarn {shlex.quote(str(self._patch_file))}
            after=$(git write-tree)
            git read-tree "$before"
            git read-tree --reset -u "$after"
            echo {shlex.quote(APPLIED)}
        """
        if any(_lists_dependencies(path) for path in self._change.paths):
            return replies.run(script) + call("dependencies_install")
        return replies.run(script)


def _lists_dependencies(path: str) -> bool:
    name = PurePosixPath(path).name
    return any(fnmatch(name, pattern) for pattern in DEPENDENCY_FILES)
