"""A process's plan: a list of steps that shrinks as the work goes on."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

Progress = Literal["pending", "in_progress", "completed"]


@dataclass(frozen=True)
class Todo:
    id: int
    content: str
    active_form: str = ""  # Shown while the step is in progress.
    status: Progress = "pending"

    @property
    def text(self) -> str:
        return (
            self.active_form if self.status == "in_progress" and self.active_form else self.content
        )


@dataclass(frozen=True)
class Plan:
    items: tuple[Todo, ...] = ()
    issued: int = 0  # Outlives the items, so that no id is used twice.

    def add(self, steps: Iterable[tuple[str, str]]) -> Self:
        worded = [step for step in steps if step[0].strip()]
        new = [Todo(id, *step) for id, step in enumerate(worded, self.issued + 1)]
        return replace(self, items=(*self.items, *new), issued=self.issued + len(new))

    def update(self, changes: Mapping[int, Mapping[str, Any]]) -> Self:
        return self._holding([replace(item, **changes.get(item.id, {})) for item in self.items])

    def remove(self, ids: Collection[int]) -> Self:
        return self._holding([item for item in self.items if item.id not in ids])

    def _holding(self, items: list[Todo]) -> Self:
        return replace(
            self, items=() if all(item.status == "completed" for item in items) else tuple(items)
        )

    def for_model(self) -> str:
        marks = {"pending": "[ ]", "in_progress": "[~]"}
        rows = [
            f"{marks[item.status]} (id={item.id}) {item.text}"
            for item in self.items
            if item.status in marks
        ]
        return "\n".join(["Plan:", *rows]) if rows else "No step is left in the plan."

    def for_people(self) -> tuple[str, ...]:
        marks = {"pending": "○", "in_progress": "▶", "completed": "✓"}
        return tuple(f"{marks[item.status]} {item.text}" for item in self.items)
