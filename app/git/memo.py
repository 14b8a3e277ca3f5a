"""Git's answers about objects, kept for one step, which asks the same hundreds of times."""

import re
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, TypeVar

_OBJECT_ID = re.compile(r"[0-9a-f]{40}")

_Answer = TypeVar("_Answer")


class Memo:
    """Keeps the `size` answers that were used last."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._answers: dict[Hashable, Any] = {}

    async def answer(
        self, question: Hashable, objects: Sequence[str], ask: Callable[[], Awaitable[_Answer]]
    ) -> _Answer:
        """An id always means the same content, and a ref does not, so only the first is kept."""
        if not all(map(_OBJECT_ID.fullmatch, objects)):
            return await ask()
        key = (question, *objects)
        answer: _Answer = self._answers.pop(key) if key in self._answers else await ask()
        self._answers[key] = answer
        if len(self._answers) > self._size:
            del self._answers[next(iter(self._answers))]
        return answer

    def clear(self) -> None:
        self._answers.clear()
