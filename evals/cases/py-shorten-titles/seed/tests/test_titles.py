import unittest

from titles import tidy


class TitlesTest(unittest.TestCase):
    def test_spaces(self):
        self.assertEqual(tidy("  a \n b "), "a b")
