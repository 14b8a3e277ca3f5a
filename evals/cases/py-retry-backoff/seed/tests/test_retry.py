import unittest

from retry import retry


def down():
    raise ConnectionError


class RetryTest(unittest.TestCase):
    def test_success(self):
        self.assertEqual(retry(lambda: "ok"), "ok")

    def test_waits_between_attempts(self):
        waits = []
        self.assertRaises(ConnectionError, retry, down, 4, waits.append)
        self.assertEqual(waits, [1, 1, 1])
