import unittest

from orders import Order, total


class OrdersTest(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total([Order(0, 5), Order(9, 7)]), 12)
