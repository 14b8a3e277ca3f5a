import unittest

from posts import parse_tags


class HeldOutTest(unittest.TestCase):
    def test_repeats(self):
        self.assertEqual(parse_tags("web,API,Web,css"), ["web", "api", "css"])

    def test_six(self):
        self.assertRaises(ValueError, parse_tags, "a,b,c,d,e,f")

    def test_repeats_do_not_count(self):
        self.assertEqual(parse_tags("a,b,c,d,e,A,b"), list("abcde"))
