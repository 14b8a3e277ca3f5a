"""Regular expressions that are compiled on first use.

One run of the guard uses few of them, and compiling them all took a sixth of its time.
"""

import re
from typing import cast


class _Lazy:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> object:
        found = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, found)
        return found


def regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """As `re.compile`, put off until first use."""
    return cast("re.Pattern[str]", _Lazy(pattern, flags))
