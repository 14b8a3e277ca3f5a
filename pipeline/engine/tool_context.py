"""What a tool may see and do. It cannot call the model or write the journal."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from pipeline.engine.config import Timeouts
from pipeline.engine.journal import Process
from pipeline.engine.recipes import Manual, Recipe, Skill
from pipeline.engine.todo_list import TodoList
from pipeline.engine.workspace import Workspace
from pipeline.ports.clock import Deadline
from pipeline.ports.sandbox import Sandbox
from pipeline.ports.store import Lease, Store


class DescribedTool(Protocol):
    @property
    def description(self) -> str: ...

    @property
    def definition(self) -> dict[str, Any]: ...


class RecipeSource(Protocol):
    @property
    def recipe_names(self) -> list[str]: ...

    def recipe(self, name: str) -> Recipe: ...


class SubWorkers(Protocol):
    async def delegate(self, id: str, recipe: str, task: str, inbox: Mapping[str, str]) -> Process:
        """Start or resume a sub-worker in this workspace, and run it until it stops."""

    async def child_ids(self) -> list[str]: ...

    async def child(self, id: str) -> Process: ...


@dataclass(frozen=True)
class StoredResults:
    """Texts that are too long for the history, which the model reads piece by piece."""

    _store: Store
    _lease: Lease

    async def put(self, id: str, content: bytes) -> None:
        await self._store.put(self._lease, f"result/{id}", content)

    async def get(self, id: str) -> bytes | None:
        return await self._store.get(self._lease.key, f"result/{id}")


@dataclass
class ToolContext:
    process: Process  # As last saved.
    workspace: Workspace
    plan: TodoList  # A tool may replace it. Like the workspace, it is saved with the results.
    deadline: Deadline
    timeouts: Timeouts
    results: StoredResults
    recipes: RecipeSource
    sub_workers: SubWorkers
    notify: Callable[[str], None]
    tools: Mapping[str, DescribedTool] = field(default_factory=dict)
    skills: Mapping[str, Skill] = field(default_factory=dict)
    manuals: Mapping[str, Manual] = field(default_factory=dict)

    @property
    def sandbox(self) -> Sandbox:
        return self.workspace.sandbox
