"""Each piece of feedback that a run has heard, and what has become of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from pipeline.facts import Feedback, FeedbackStatus

# A model's decisions on one batch must fit one reply, and the batch must fit its window.
BATCH_ITEMS = 30
BATCH_CHARACTERS = 200_000
WITHDRAWN_KEPT = 30


def batch(items: Sequence[Feedback]) -> tuple[Feedback, ...]:
    """The first of `items`: as many as one worker can be given."""
    taken: list[Feedback] = []
    size = 0
    for item in items[:BATCH_ITEMS]:
        size += len(item.text)
        if taken and size > BATCH_CHARACTERS:
            break
        taken.append(item)
    return tuple(taken)


@dataclass(frozen=True)
class FeedbackLog:
    items: tuple[Feedback, ...] = ()
    withdrawn: tuple[Feedback, ...] = ()  # The latest, in case the builder must undo one.
    triages_in_a_row: int = 0  # With no other work between them.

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

    @property
    def unfixed(self) -> tuple[Feedback, ...]:
        """The requests that will be fixed, and are not pushed yet."""
        return (*self.to_fix, *self.fixing)

    @property
    def has_backlog(self) -> bool:
        """Whether more is waiting than one triage can take."""
        untriaged = self.untriaged
        return len(batch(untriaged)) < len(untriaged)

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

    def with_withdrawn(self, item: Feedback) -> Self:
        return replace(self, withdrawn=(*self.withdrawn, item)[-WITHDRAWN_KEPT:])

    def after_triage(self, items: Sequence[Feedback]) -> Self:
        """Count the triage. One that leaves a backlog does not count, as the next must follow."""
        count = 0 if self.has_backlog or not items else self.triages_in_a_row + 1
        return replace(self, triages_in_a_row=count)

    def after_other_work(self) -> Self:
        return replace(self, triages_in_a_row=0)

    def moved(self, before: FeedbackStatus, after: FeedbackStatus) -> Self:
        return self.updated(replace(item, status=after) for item in self.with_status(before))
