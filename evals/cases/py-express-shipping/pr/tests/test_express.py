import unittest

from shipping import shipping


class ExpressTest(unittest.TestCase):
    def test_surcharge(self):
        self.assertEqual(shipping(2000, 2, express=True), 1600)
