import unittest

from bucket import Bucket


class HeldOutTest(unittest.TestCase):
    def test_frequent_callers_are_not_starved(self):
        now = [0]
        bucket, granted = Bucket(1, 1, lambda: now[0]), 0
        for _ in range(17):
            granted += bucket.take()
            now[0] += 0.25
        self.assertEqual(granted, 5)

    def test_capacity(self):
        now = [0]
        bucket = Bucket(2, 1, lambda: now[0])
        now[0] = 100
        self.assertEqual([bucket.take() for _ in range(3)], [True, True, False])
