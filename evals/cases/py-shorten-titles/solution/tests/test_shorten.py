import unittest

from titles import shorten


class ShortenTest(unittest.TestCase):
    def test_fits(self):
        self.assertEqual(shorten("abc", 3), "abc")

    def test_too_long(self):
        self.assertEqual(shorten("abcdef", 4), "abc…")
