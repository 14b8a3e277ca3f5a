import unittest

from textkit.words import words


class WordsTest(unittest.TestCase):
    def test_punctuation_is_dropped(self):
        self.assertEqual(words("Hello, world!"), ["Hello", "world"])

    def test_case_is_kept(self):
        self.assertEqual(words("GitHub App"), ["GitHub", "App"])
