import unittest

from logs import log_line


class HeldOutTest(unittest.TestCase):
    def test_two_cards(self):
        self.assertEqual(log_line("warn", f"a={'7' * 13},b={'8' * 19}"), f"[WARN] a={'*' * 9}7777,b={'*' * 15}8888")

    def test_next_to_letters(self):
        self.assertEqual(log_line("info", "card4000123412349999x"), "[INFO] card************9999x")
