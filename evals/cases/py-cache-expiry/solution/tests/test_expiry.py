import unittest

from cache import Cache


class ExpiryTest(unittest.TestCase):
    def test_an_old_entry_is_gone(self):
        now = [0]
        cache = Cache(2, ttl=10, clock=lambda: now[0])
        cache.put("a", 1)
        now[0] = 11
        self.assertEqual((cache.get("a"), len(cache)), (None, 0))
