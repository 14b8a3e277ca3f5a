import unittest

from orders import Order, daily_totals


class DailyTest(unittest.TestCase):
    def test_one_whole_day(self):
        self.assertEqual(daily_totals([Order(86400, 5), Order(172799, 7)]), {"1970-01-02": 12})
