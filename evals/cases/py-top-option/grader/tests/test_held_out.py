import json
import unittest

from tests.test_wordfreq import run


class HeldOutTest(unittest.TestCase):
    def test_ties_are_alphabetical(self):
        self.assertEqual(run("pear fig apple"), "1 apple\n1 fig\n1 pear\n")
        self.assertEqual(run("pear fig fig apple", "--top", "2"), "2 fig\n1 apple\n")

    def test_no_words(self):
        self.assertEqual(json.loads(run("", "--json")), [])

    def test_top_zero(self):
        with self.assertRaises(SystemExit) as stop:
            run("a", "--top", "0")
        self.assertEqual(stop.exception.code, 2)
