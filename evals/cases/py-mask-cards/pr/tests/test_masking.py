import unittest

from logs import log_line


class MaskingTest(unittest.TestCase):
    def test_card(self):
        self.assertEqual(log_line("info", "paid 4000123412341234"), "[INFO] paid ************1234")

    def test_other_numbers(self):
        for digits in ("1" * 12, "1" * 20):
            self.assertEqual(log_line("info", digits), f"[INFO] {digits}")
