"""Each piece of feedback that a run has heard, and what has become of it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from pipeline.facts import Feedback, FeedbackStatus


@dataclass(frozen=True)
class FeedbackLog:
    items: tuple[Feedback, ...] = ()

    @property
    def untriaged(self) -> tuple[Feedback, ...]:
        return self.with_status(None)

    @property
    def to_fix(self) -> tuple[Feedback, ...]:
        return self.with_status(FeedbackStatus.TO_FIX)

    @property
    def fixing(self) -> tuple[Feedback, ...]:
        return self.with_status(FeedbackStatus.FIXING)

    @property
    def escalated(self) -> tuple[Feedback, ...]:
        return self.with_status(FeedbackStatus.ESCALATED)

    def with_status(self, status: FeedbackStatus | None) -> tuple[Feedback, ...]:
        return tuple(item for item in self.items if item.status is status)

    def added(self, item: Feedback) -> Self:
        """With `item` last, in place of any earlier one with its id."""
        return replace(self, items=(*self.without([item.id]).items, item))

    def updated(self, items: Iterable[Feedback]) -> Self:
        """With each of `items` where the one with its id was."""
        by_id = {item.id: item for item in items}
        return replace(self, items=tuple(by_id.get(old.id, old) for old in self.items))

    def without(self, ids: Iterable[str]) -> Self:
        dropped = set(ids)
        return replace(self, items=tuple(item for item in self.items if item.id not in dropped))

    def moved(self, before: FeedbackStatus, after: FeedbackStatus) -> Self:
        return self.updated(replace(item, status=after) for item in self.with_status(before))
