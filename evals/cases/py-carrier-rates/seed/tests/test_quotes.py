import unittest

from quotes import quote


class QuotesTest(unittest.TestCase):
    def test_quote(self):
        self.assertEqual(quote("A", 2), 800)

    def test_unknown_zone(self):
        self.assertRaises(KeyError, quote, "Z", 1)
