import unittest

from durations import format_duration, parse_duration


class HeldOutTest(unittest.TestCase):
    def test_round_trip(self):
        for seconds in (0, 59, 61, 3600, 90061, 8640000):
            self.assertEqual(parse_duration(format_duration(seconds)), seconds)

    def test_large_counts(self):
        self.assertEqual(parse_duration("90m"), 5400)

    def test_bad_text(self):
        for text in ("", "10", "h", "30m1h", "1h1h", "1.5h", "-5s", "5s later", "3w"):
            self.assertRaises(ValueError, parse_duration, text)
