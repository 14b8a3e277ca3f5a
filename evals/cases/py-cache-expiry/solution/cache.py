import time
from collections import OrderedDict


class Cache:
    """Keeps the `size` most recently used entries."""

    def __init__(self, size, ttl=None, clock=time.monotonic):
        self.size, self.ttl, self._clock = size, ttl, clock
        self._entries = OrderedDict()

    def __len__(self):
        self._expire()
        return len(self._entries)

    def get(self, key, default=None):
        self._expire()
        if key not in self._entries:
            return default
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key, value):
        self._expire()
        self._entries[key] = (value, self._clock())
        self._entries.move_to_end(key)
        if len(self._entries) > self.size:
            self._entries.popitem(last=False)

    def _expire(self):
        if self.ttl is not None:
            now = self._clock()
            for key in [key for key, (_, at) in self._entries.items() if now - at >= self.ttl]:
                del self._entries[key]
