import unittest

from titles import shorten


class HeldOutTest(unittest.TestCase):
    def test_whole_words(self):
        self.assertEqual(shorten("the quick brown fox", 13), "the quick…")

    def test_a_word_that_just_fits(self):
        self.assertEqual(shorten("the quick brown fox", 10), "the quick…")

    def test_one_long_word(self):
        self.assertEqual(shorten("extraordinary times", 6), "extra…")
