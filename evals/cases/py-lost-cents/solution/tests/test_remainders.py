import unittest

from bills import split


class RemainderTest(unittest.TestCase):
    def test_thirds(self):
        self.assertEqual(split(1000, [1, 1, 1]), [334, 333, 333])
