"""What all GraphQL objects have in common: paging, and errors at a field."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
Node = dict[str, Any]


class Refused(Exception):
    """Its arguments are the error's type and message."""


def connection(items: Sequence[T], node: Callable[[T], Node]) -> Callable[..., Node]:
    def page(
        first: int | None = None, last: int | None = None, after: str | None = None, **filters: Any
    ) -> Node:
        if not 1 <= (size := first or last or 0) <= 100:
            raise Refused(
                "EXCESSIVE_PAGINATION", "A connection needs `first` or `last`, from 1 to 100."
            )
        start = max(0, len(items) - size) if last else int(after or 0)
        more = {"hasNextPage": start + size < len(items), "endCursor": str(start + size)}
        return {"nodes": [node(item) for item in items[start : start + size]], "pageInfo": more}

    return page
