import unittest

from durations import parse_duration


class ParseTest(unittest.TestCase):
    def test_two_units(self):
        self.assertEqual(parse_duration("1h30m"), 5400)

    def test_words(self):
        self.assertRaises(ValueError, parse_duration, "soon")
