import unittest

from cache import Cache


class HeldOutTest(unittest.TestCase):
    def test_reading_does_not_extend(self):
        now = [0]
        cache = Cache(2, ttl=10, clock=lambda: now[0])
        cache.put("a", 1)
        now[0] = 9
        self.assertEqual(cache.get("a"), 1)
        now[0] = 10
        self.assertEqual((len(cache), cache.get("a", "gone")), (0, "gone"))

    def test_writing_does_extend(self):
        now = [0]
        cache = Cache(2, ttl=10, clock=lambda: now[0])
        cache.put("a", 1)
        now[0] = 9
        cache.put("a", 2)
        now[0] = 18
        self.assertEqual(cache.get("a"), 2)

    def test_the_expired_go_first(self):
        now = [0]
        cache = Cache(2, ttl=10, clock=lambda: now[0])
        cache.put("old", 1)
        now[0] = 5
        cache.put("live", 2)
        cache.get("old")
        now[0] = 12
        cache.put("new", 3)
        self.assertEqual((cache.get("live"), cache.get("new")), (2, 3))
