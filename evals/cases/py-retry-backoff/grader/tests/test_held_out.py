import unittest

from retry import retry
from tests.test_retry import down


class HeldOutTest(unittest.TestCase):
    def test_default_ceiling(self):
        waits = []
        self.assertRaises(ConnectionError, retry, down, attempts=8, sleep=waits.append)
        self.assertEqual(waits, [1, 2, 4, 8, 16, 30, 30])

    def test_own_ceiling(self):
        waits = []
        self.assertRaises(ConnectionError, retry, down, attempts=5, sleep=waits.append, max_delay=3)
        self.assertEqual(waits, [1, 2, 3, 3])

    def test_other_errors(self):
        waits = []
        self.assertRaises(ZeroDivisionError, retry, lambda: 1 / 0, sleep=waits.append)
        self.assertEqual(waits, [])
