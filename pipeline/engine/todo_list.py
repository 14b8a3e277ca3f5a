"""A process's plan: a list of steps that shrinks as the work goes on."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

Progress = Literal["pending", "in_progress", "completed"]

_MARKS_FOR_MODEL = {"pending": "[ ]", "in_progress": "[~]"}
_MARKS_FOR_PEOPLE = {"pending": "○", "in_progress": "▶", "completed": "✓"}


@dataclass(frozen=True)
class Todo:
    id: int
    content: str
    active_form: str = ""  # Shown while the step is in progress.
    status: Progress = "pending"

    @property
    def text(self) -> str:
        if self.status == "in_progress" and self.active_form:
            return self.active_form
        return self.content


@dataclass(frozen=True)
class TodoList:
    items: tuple[Todo, ...] = ()
    issued: int = 0  # Outlives the items, so that no id is used twice.

    def add(self, steps: Iterable[tuple[str, str]]) -> Self:
        """Append steps, each given as its content and its active form. Blank ones are skipped."""
        items = list(self.items)
        issued = self.issued
        for content, active_form in steps:
            if content.strip():
                issued += 1
                items.append(Todo(issued, content, active_form))
        return replace(self, items=tuple(items), issued=issued)

    def update(self, changes: Mapping[int, Mapping[str, Any]]) -> Self:
        """Set fields of the steps with these ids."""
        items = []
        for item in self.items:
            fields = changes.get(item.id, {})
            items.append(replace(item, **fields))
        return self._with_items(items)

    def remove(self, ids: Collection[int]) -> Self:
        kept = [item for item in self.items if item.id not in ids]
        return self._with_items(kept)

    def for_model(self) -> str:
        """The unfinished steps, with their ids."""
        rows = []
        for item in self.items:
            if item.status != "completed":
                mark = _MARKS_FOR_MODEL[item.status]
                rows.append(f"{mark} (id={item.id}) {item.text}")
        if not rows:
            return "No step is left in the plan."
        return "\n".join(["Plan:", *rows])

    def for_people(self) -> tuple[str, ...]:
        return tuple(f"{_MARKS_FOR_PEOPLE[item.status]} {item.text}" for item in self.items)

    def _with_items(self, items: list[Todo]) -> Self:
        """The list with these items, or an empty one if all of them are completed."""
        if all(item.status == "completed" for item in items):
            return replace(self, items=())
        return replace(self, items=tuple(items))
