import unittest
from datetime import date

from billing import renewals


class MonthEndTest(unittest.TestCase):
    def test_february(self):
        self.assertEqual(renewals(date(2023, 1, 31), 1), [date(2023, 2, 28)])
