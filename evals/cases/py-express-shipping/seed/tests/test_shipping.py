import unittest

from shipping import shipping


class ShippingTest(unittest.TestCase):
    def test_by_weight(self):
        self.assertEqual(shipping(2000, 2), 700)
