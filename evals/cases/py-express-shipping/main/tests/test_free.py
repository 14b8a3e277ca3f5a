import unittest

from shipping import shipping


class FreeTest(unittest.TestCase):
    def test_large_orders_ship_free(self):
        self.assertEqual(shipping(5000, 2), 0)
