import os
import time
import unittest

from orders import Order, daily_totals


class HeldOutTest(unittest.TestCase):
    def test_earliest_first(self):
        self.assertEqual(
            list(daily_totals([Order(200000, 1), Order(100000, 2)]).items()), [("1970-01-02", 2), ("1970-01-03", 1)]
        )

    def test_in_another_zone(self):
        os.environ["TZ"] = "JST-9"
        time.tzset()
        self.assertEqual(daily_totals([Order(1704063600, 3)]), {"2023-12-31": 3})

    def test_no_orders(self):
        self.assertEqual(daily_totals([]), {})
