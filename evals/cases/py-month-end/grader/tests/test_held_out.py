import unittest
from datetime import date

from billing import renewals


class HeldOutTest(unittest.TestCase):
    def test_no_drift(self):
        self.assertEqual([day.day for day in renewals(date(2023, 1, 31), 4)], [28, 31, 30, 31])

    def test_leap_year(self):
        self.assertEqual(renewals(date(2023, 12, 30), 3), [date(2024, 1, 30), date(2024, 2, 29), date(2024, 3, 30)])
