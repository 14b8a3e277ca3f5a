import unittest
from datetime import date

from billing import renewals


class BillingTest(unittest.TestCase):
    def test_over_new_year(self):
        self.assertEqual(renewals(date(2023, 11, 15), 2), [date(2023, 12, 15), date(2024, 1, 15)])
