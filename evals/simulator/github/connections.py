"""What all GraphQL objects have in common: paging, and errors at a field."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
GraphNode = dict[str, Any]


class FieldRefused(Exception):
    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def connection(items: Sequence[T], node: Callable[[T], GraphNode]) -> Callable[..., GraphNode]:
    """A field that pages through `items`, each of which `node` turns into an object."""

    def page(
        first: int | None = None, last: int | None = None, after: str | None = None, **filters: Any
    ) -> GraphNode:
        size = first or last or 0
        if not 1 <= size <= 100:
            raise FieldRefused(
                "EXCESSIVE_PAGINATION", "A connection needs `first` or `last`, from 1 to 100."
            )
        start = max(0, len(items) - size) if last else int(after or 0)
        end = start + size
        return {
            "nodes": [node(item) for item in items[start:end]],
            "pageInfo": {"hasNextPage": end < len(items), "endCursor": str(end)},
        }

    return page
